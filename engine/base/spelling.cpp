#include "base/spelling.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace sidelight {
namespace {

/// As "side" is in "side_images", and "size" in "batch_size".
bool starts_or_ends(const std::string& part, const std::string& whole) {
  constexpr size_t shortest = 3;
  return part.size() >= shortest &&
         (whole.starts_with(part) || whole.ends_with('_' + part) || whole.ends_with(' ' + part));
}

}  // namespace

std::optional<std::string> close_name(std::string_view wrong, const std::vector<std::string>& valid) {
  const std::string typed = lower_case(wrong);
  std::optional<std::string> closest;
  double least = 1;
  for (const std::string& name : valid) {
    const size_t edits = edit_distance(wrong, name);
    const size_t length = std::max({wrong.size(), name.size(), size_t{1}});
    // One slip in about four letters.
    const bool is_slip = edits <= std::max<size_t>((length + 1) / 4, 1);
    const std::string known = lower_case(name);
    // Relative to the length, so that "batch" is nearer to "batch_size" than to a short unrelated name.
    const double unlikeness = static_cast<double>(edits) / static_cast<double>(length);
    if (unlikeness < least && (is_slip || starts_or_ends(typed, known) || starts_or_ends(known, typed))) {
      least = unlikeness;
      closest = name;
    }
  }
  return closest;
}

}  // namespace sidelight
