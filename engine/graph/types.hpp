#pragma once

#include <sidelight/value.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "graph/bfloat16.hpp"

namespace sidelight {

using sl::Attributes;
using sl::Integers;
using sl::Numbers;
using sl::Shape;

/// No trace holds bf16: a plan brings it in (runtime/precision.hpp).
enum class DType { f32, f64, i64, u8, u16, bf16 };

size_t size_of(DType dtype);
const char* name_of(DType dtype);
inline bool is_float(DType dtype) {
  return dtype == DType::f32 || dtype == DType::f64 || dtype == DType::bf16;
}

/// Calls `visitor` with a zero of the C++ type that `dtype` stands for.
template <typename Visitor>
decltype(auto) visit_dtype(DType dtype, Visitor&& visitor) {
  switch (dtype) {
    case DType::f32:
      return visitor(float{});
    case DType::f64:
      return visitor(double{});
    case DType::i64:
      return visitor(int64_t{});
    case DType::u8:
      return visitor(uint8_t{});
    case DType::bf16:
      return visitor(BFloat16{});
    default:
      return visitor(uint16_t{});
  }
}

int64_t element_count(const Shape& shape);
/// Such as "[2, 3]".
std::string format_shape(const Shape& shape);
/// Row-major strides, in elements.
Integers strides_of(const Shape& shape);

/// Every tensor is dense and row-major. Images and feature maps are [batch, height, width, channels].
struct TensorType {
  DType dtype = DType::f32;
  Shape shape;

  int64_t rank() const { return static_cast<int64_t>(shape.size()); }
  int64_t elements() const { return element_count(shape); }
  size_t bytes() const { return static_cast<size_t>(elements()) * size_of(dtype); }
  bool operator==(const TensorType&) const = default;
};

/// One use of an op: all that a shape rule or a kernel may depend on. Every attribute of the op is present.
struct OpCall {
  std::string op;
  Attributes attributes;
  std::vector<TensorType> inputs;
  std::vector<TensorType> outputs;

  bool flag(const std::string& name) const { return attributes.at(name).as<bool>(); }
  int64_t integer(const std::string& name) const { return attributes.at(name).as<int64_t>(); }
  double number(const std::string& name) const { return attributes.at(name).as<double>(); }
  const std::string& text(const std::string& name) const { return attributes.at(name).as<std::string>(); }
  const Integers& integers(const std::string& name) const { return attributes.at(name).as<Integers>(); }
  const Numbers& numbers(const std::string& name) const { return attributes.at(name).as<Numbers>(); }
  bool operator==(const OpCall&) const = default;
};

}  // namespace sidelight
