#include "report/audit_files.hpp"

#include <algorithm>
#include <numeric>

#include "data/sets/image_part.hpp"
#include "formats/png.hpp"
#include "report/csv_table.hpp"
#include "report/thumbnails.hpp"

namespace sidelight {
namespace {

constexpr std::string_view audit_header = "image,score\n";
constexpr int64_t sheet_columns = 10;
constexpr int64_t sheet_cell_side = 128;
constexpr int64_t sheet_margin = 4;

Bitmap contact_sheet(const ImageSet& images) {
  const std::vector<Bitmap> pictures = thumbnails(images, sheet_cell_side);
  const ImageShape small = pictures[0].shape;
  const int64_t zoom = sheet_cell_side / std::max(small.height, small.width);
  const int64_t height = zoom * small.height;
  const int64_t width = zoom * small.width;
  const int64_t rows = (images.size() + sheet_columns - 1) / sheet_columns;
  Bitmap sheet = blank_bitmap({rows * (height + sheet_margin) + sheet_margin,
                               sheet_columns * (width + sheet_margin) + sheet_margin, 3});
  std::ranges::fill(sheet.pixels, 255);
  for (int64_t index = 0; index < images.size(); ++index) {
    const Bitmap picture = enlarged(pictures[index], height, width);
    const int64_t top = index / sheet_columns * (height + sheet_margin) + sheet_margin;
    const int64_t left = index % sheet_columns * (width + sheet_margin) + sheet_margin;
    for (int64_t y = 0; y < height; ++y) {
      std::copy_n(&picture.pixels[3 * y * width], 3 * width,
                  &sheet.pixels[3 * ((top + y) * sheet.shape.width + left)]);
    }
  }
  return sheet;
}

}  // namespace

Integers write_audit(const RunFolder& run, const std::shared_ptr<const ImageSet>& side,
                     const Numbers& scores) {
  Integers order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t index) { return scores[index]; });
  std::string table(audit_header);
  for (const int64_t index : order) {
    table += csv_line({side->name(index), scores[index]});
  }
  write_file_atomically(run.audit(), table);

  const int64_t shown = std::min(std::ssize(order), sheet_columns * sheet_columns);
  const Bitmap sheet = contact_sheet(*select_images(side, {order.begin(), order.begin() + shown}));
  write_file_atomically(run.audit_sheet(), encode_png(sheet.shape, sheet.pixels));
  return order;
}

bool is_audit_table(const fs::path& file) {
  return file_starts_with(file, audit_header);
}

}  // namespace sidelight
