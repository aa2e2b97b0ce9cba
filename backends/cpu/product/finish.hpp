// What a fused product or convolution does to its sums while they are still in registers or in the cache.
#pragma once

#include <optional>

#include "cpu/bf16.hpp"

namespace sidelight::cpu {

enum class Activation { none, relu, gelu };

/// activation((sum + bias) * scale + shift + addend). Any may be null. The first three have a number for each
/// column, and the addend is laid out as the result is.
struct Finish {
  const float* bias = nullptr;
  const float* scale = nullptr;
  const float* shift = nullptr;
  Source addend;
  Activation activation = Activation::none;

  /// For the part of the result that starts at that element, which is in that column.
  Finish from(int64_t element, int64_t column) const {
    const auto moved = [column](const float* numbers) {
      return numbers != nullptr ? numbers + column : nullptr;
    };
    return {moved(bias), moved(scale), moved(shift), addend ? addend + element : Source(), activation};
  }
};

/// Which of a call's inputs those are.
class FinishInputs {
 public:
  FinishInputs() = default;
  /// The first two inputs are the operands.
  explicit FinishInputs(const OpCall& call);

  bool is_empty() const { return !bias_ && !scale_ && !addend_; }
  Finish of(const Arguments& arguments) const;
  /// The kernel, followed by a pass over its whole result.
  Kernel after(Kernel kernel, const TensorType& result) const;

 private:
  std::optional<size_t> bias_;
  std::optional<size_t> scale_;
  std::optional<size_t> shift_;
  std::optional<size_t> addend_;
  DType addend_dtype_ = DType::f32;
  Activation activation_ = Activation::none;
};

}  // namespace sidelight::cpu
