#pragma once

#include "cuda/kernels/map.hpp"
#include "cuda/lowering/lowering.hpp"

namespace sidelight::cuda {

/// Where a tensor has each position of a shape, in elements.
struct View {
  DType dtype = DType::f32;
  /// Empty for a tensor that is not used.
  Integers strides;
  int64_t start = 0;
};

View dense_view(const TensorType& type);
/// With strides of 0 where the tensor is stretched to the shape.
View broadcast_view(const TensorType& type, const Shape& shape);
/// Axis i of the result is axis order[i] of the view.
View permuted(const View& view, const Integers& order);

/// Joins the axes that all three views have next to each other.
Walk walk_over(const Shape& shape, const std::array<View, Walk::tensors>& views);

/// One launch of Map, planned.
class Mapping {
 public:
  Mapping(const Shape& shape, Formula formula, const View& output, const View& a = {}, const View& b = {});
  static Mapping copy(const Shape& shape, const View& to, const View& from) { return {shape, {}, to, from}; }
  static Mapping fill(const TensorType& type, float number) {
    return {type.shape, {Function::fill, number}, dense_view(type)};
  }

  void operator()(const Stream& stream, void* output, const void* a = nullptr, const void* b = nullptr) const;

 private:
  bool is_wide() const;

  Walk walk_;
  Formula formula_;
  std::array<bool, Walk::tensors> is_bf16_;
};

/// For an op that is one mapping from its inputs to its output.
Kernel as_kernel(Gpu& gpu, const Mapping& mapping);

}  // namespace sidelight::cuda
