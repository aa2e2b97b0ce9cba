#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace sidelight {

std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");

/// Leaves out empty parts.
std::vector<std::string> split(std::string_view text, char separator);

/// The keys of a map, for suggest_name.
template <typename Map>
std::vector<std::string> names_in(const Map& map) {
  std::vector<std::string> names;
  names.reserve(map.size());
  for (const auto& entry : map) {
    names.push_back(entry.first);
  }
  return names;
}

/// The number of insertions, deletions, replacements and swaps between two names, ignoring case.
size_t edit_distance(std::string_view a, std::string_view b);

/// The second half of an error about an unknown name: the nearest valid name, then all of them.
std::string suggest_name(std::string_view wrong, const std::vector<std::string>& valid);

/// Such as "1.5 GiB".
std::string format_bytes(size_t bytes);

/// Such as "4:05" or "2:04:05".
std::string format_duration(double seconds);

}  // namespace sidelight
