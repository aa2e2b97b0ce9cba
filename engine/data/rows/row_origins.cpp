#include "data/rows/row_origins.hpp"

#include <fmt/format.h>

#include <regex>

#include "data/rows/spelling.hpp"

namespace sidelight {
namespace {

/// A pack keeps the region that a row was cut from only in its name, as in "slide.tiff@64x64+120+48".
std::optional<Region> region_in_name(const std::string& name) {
  static const std::regex pattern(R"(@([1-9]\d{0,12})x([1-9]\d{0,12})([-+]\d{1,13})([-+]\d{1,13}))");
  const std::string ending = name.substr(std::min(name.rfind('@'), name.size()));
  std::smatch numbers;
  if (ending.empty() || !std::regex_match(ending, numbers, pattern)) {
    return std::nullopt;
  }
  return Region{.top = std::stoll(numbers[4]),
                .left = std::stoll(numbers[3]),
                .height = std::stoll(numbers[2]),
                .width = std::stoll(numbers[1])};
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
  if (const auto region = source.empty() ? std::nullopt : region_in_name(std::string(cell(column::name)))) {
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
