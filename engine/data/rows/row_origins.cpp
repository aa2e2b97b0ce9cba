#include "data/rows/row_origins.hpp"

#include <fmt/format.h>

#include <array>

#include "base/numbers.hpp"
#include "data/rows/spelling.hpp"

namespace sidelight {
namespace {

/// Far beyond any image, and far from overflowing.
constexpr int64_t farthest_place = int64_t{1} << 43;

/// A pack keeps the region that a row was cut from only in its name, as in "slide.tiff@64x64+120+48".
std::optional<Region> region_in_name(std::string_view name) {
  // The width, height, left and top, each with the character before it.
  std::array<std::string_view, 4> parts;
  const std::array<std::string_view, 4> marks{"@", "x", "+-", "+-"};
  for (size_t index = parts.size(); index-- > 0;) {
    const size_t mark = name.find_last_of(marks[index]);
    if (mark == std::string_view::npos) {
      return std::nullopt;
    }
    parts[index] = name.substr(mark);
    name = name.substr(0, mark);
  }
  const auto width = parse_integer(parts[0].substr(1));
  const auto height = parse_integer(parts[1].substr(1));
  const auto left = parse_integer(parts[2]);
  const auto top = parse_integer(parts[3]);
  const auto is_within = [](std::optional<int64_t> number, int64_t least) {
    return number >= least && number <= farthest_place;
  };
  if (!is_within(width, 1) || !is_within(height, 1) || !is_within(left, -farthest_place) ||
      !is_within(top, -farthest_place)) {
    return std::nullopt;
  }
  return Region{.top = *top, .left = *left, .height = *height, .width = *width};
}

}  // namespace

RowOrigins::RowOrigins(std::shared_ptr<const Rows> rows) : files_(std::move(rows)) {
  std::error_code error;
  real_root_ = fs::weakly_canonical(files_.rows().root, error);
}

Origin RowOrigins::operator[](int64_t row) const {
  const auto cell = [&](const char* name) { return files_.cell(name, row); };
  const fs::path file = (real_root_ / cell(column::path)).lexically_normal();
  Origin origin{.image = fmt::format("{}|{}|{}", file.string(), cell(column::array), cell(column::item)),
                .region = files_.query(row).region.value_or(Region())};
  const std::string_view source = cell(column::source);
  if (const auto region = source.empty() ? std::nullopt : region_in_name(cell(column::name))) {
    origin = {std::string(source), *region};
  }

  // Two folders may each have a 1.png or a 1.mp4, so a group that is named after a file is that file's alone.
  const std::string_view group = cell(column::group);
  const std::string_view path = source.empty() ? cell(column::path) : source;
  if (group == path || (group.starts_with(path) && group[path.size()] == '@')) {
    origin.group = file.string().append(group);
  } else if (!group.empty() && group == cell("video") && !cell("time").empty()) {
    origin.group = (source.empty() ? file.parent_path() : file).string().append(group);
  } else {
    origin.group = spelling_key(group);
  }
  return origin;
}

}  // namespace sidelight
