#include "data/rows/crops.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "data/rows/row_files.hpp"

namespace sidelight {
namespace {

/// A pack keeps only the name: "slide.tiff@64x64+120+48" from a table, or "frame.jpg#2" from a box file.
bool was_cut_out(std::string_view name, std::string_view file) {
  if (file.empty() || name.size() <= file.size() || !name.starts_with(file)) {
    return false;
  }
  const std::string_view rest = name.substr(file.size());
  const std::string extension = lower_case(fs::path(file).extension().string());
  const bool holds_one_image = extension == ".jpg" || extension == ".jpeg" || extension == ".png";
  return (rest[0] == '@' && rest.find('x') != std::string_view::npos) || (rest[0] == '#' && holds_one_image);
}

}  // namespace

bool shows_crops(const DataSource& source) {
  if (!source.dataset.empty()) {
    return false;
  }
  const RowFiles files(source.rows());
  const int64_t looks = std::min<int64_t>(files.size(), 64);
  int64_t crops = 0;
  for (int64_t look = 0; look < looks; ++look) {
    const int64_t row = look * files.size() / looks;
    const bool is_crop = !files.cell(column::height, row).empty() ||
                         was_cut_out(files.cell(column::name, row), files.cell(column::source, row));
    crops += is_crop ? 1 : 0;
  }
  return 2 * crops > looks;
}

}  // namespace sidelight
