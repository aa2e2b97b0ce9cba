#include "formats/array.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace sidelight {

uint64_t Array::checked_bytes() const {
  // Lengths of 0 count as 1, so that strides cannot overflow either.
  double elements = 1;
  for (const int64_t length : shape) {
    elements *= static_cast<double>(std::max<uint64_t>(length, 1));
  }
  if (elements > 0x1p44) {
    throw InputError("{} claims the shape {}, which cannot be right; replace or remove it", title,
                     format_shape(shape));
  }
  return element_count(shape) * type.bytes;
}

std::string array_title(const fs::path& file, const std::string& name) {
  return name.empty() ? file.string() : file.string() + " (array '" + name + "')";
}

void check_expansion(const std::string& title, uint64_t stored_bytes, uint64_t bytes) {
  // Photographs and measurements shrink a few times, and Deflate can reach 1032.
  constexpr uint64_t most_ratio = 200;
  if (bytes > most_image_bytes && bytes / most_ratio > stored_bytes) {
    throw InputError(
        "{} would expand from {} bytes to {}, and above {} MiB the limit is {} times; save it uncompressed, "
        "or remove it if it is damaged",
        title, stored_bytes, bytes, most_image_bytes >> 20, most_ratio);
  }
}

Integers byte_strides(const Shape& shape, NumberType type) {
  Integers strides = strides_of(shape);
  for (int64_t& stride : strides) {
    stride *= type.bytes;
  }
  return strides;
}

int64_t offset_from(const Integers& position, const Integers& origin, const Integers& strides) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < position.size(); ++axis) {
    offset += (position[axis] - origin[axis]) * strides[axis];
  }
  return offset;
}

bool step_through(const ArrayBox& box, Integers& position) {
  for (size_t axis = position.size(); axis-- > 0;) {
    if (++position[axis] < box.starts[axis] + box.lengths[axis]) {
      return true;
    }
    position[axis] = box.starts[axis];
  }
  return false;
}

}  // namespace sidelight
