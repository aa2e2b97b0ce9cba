#include "graph/types.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "base/error.hpp"

namespace sidelight {

size_t size_of(DType dtype) {
  return visit_dtype(dtype, [](auto zero) { return sizeof zero; });
}

const char* name_of(DType dtype) {
  constexpr std::array names{"f32", "f64", "i64", "u8", "u16", "bf16"};
  return names.at(static_cast<size_t>(dtype));
}

int64_t element_count(const Shape& shape) {
  // Far beyond any memory, and small enough that sums of byte counts cannot overflow.
  constexpr int64_t most_elements = int64_t{1} << 44;
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0 || __builtin_mul_overflow(count, size, &count) || count > most_elements) {
      throw InputError("a tensor cannot have the shape {}", format_shape(shape));
    }
  }
  return count;
}

std::string format_shape(const Shape& shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

Integers strides_of(const Shape& shape) {
  Integers strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  }
  return strides;
}

}  // namespace sidelight
