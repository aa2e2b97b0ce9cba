#pragma once

#include <cstdint>
#include <string_view>

namespace sidelight {

/// The unsigned number of up to 4 bytes at that place. Bytes past the end count as 0.
inline int64_t little_endian_at(std::string_view bytes, size_t place, size_t length) {
  int64_t number = 0;
  for (size_t at = place + length; at-- > place;) {
    number = 256 * number + (at < bytes.size() ? static_cast<uint8_t>(bytes[at]) : 0);
  }
  return number;
}

inline int64_t big_endian_at(std::string_view bytes, size_t place, size_t length) {
  int64_t number = 0;
  for (size_t at = place; at < place + length; ++at) {
    number = 256 * number + (at < bytes.size() ? static_cast<uint8_t>(bytes[at]) : 0);
  }
  return number;
}

}  // namespace sidelight
