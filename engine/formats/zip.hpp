// As much of the ZIP format as .npz files use. Unlike libarchive, it can read a stored member in place.
#pragma once

#include <functional>
#include <vector>

#include "formats/input_file.hpp"

namespace sidelight {

struct ZipMember {
  std::string name;
  bool is_deflated = false;
  uint32_t checksum = 0;
  uint64_t header_offset = 0;
  uint64_t stored_bytes = 0;
  uint64_t bytes = 0;
};

bool is_zip(std::string_view bytes);

/// The members whose names end in `suffix`. Throws InputError, as the functions below do.
std::vector<ZipMember> list_zip(const InputFile& file, std::string_view suffix);

/// Where the member's stored bytes start. They all lie inside the file.
uint64_t content_offset(const InputFile& file, const ZipMember& member);

/// Gives `take` the first `count` bytes of a deflated member, in pieces. A whole member's checksum is
/// checked.
void inflate_member(const InputFile& file, const ZipMember& member, uint64_t count,
                    const std::function<void(std::string_view)>& take);

}  // namespace sidelight
