#include "data/annotations/black_border.hpp"

#include <algorithm>

#include "formats/sample_bytes.hpp"

namespace sidelight {
namespace {

/// A border is traced on a grid of one to two times this many cells a side.
constexpr int64_t least_cells = 256;
/// Black that is more ragged, or takes more of the frame, is the scene's own.
constexpr size_t most_border_parts = 2048;
constexpr double largest_border = 0.75;

enum class Shade : uint8_t { light, black, border };

std::vector<Shade> shades_of(const Bitmap& image, int64_t rows, int64_t columns, int64_t level) {
  std::vector<Shade> shades(rows * columns);
  const ImageShape shape = image.shape;
  visit_samples(shape.samples, [&]<typename Sample>(Sample) {
    for (int64_t at = 0; at < rows * columns; ++at) {
      const int64_t y = (2 * (at / columns) + 1) * shape.height / (2 * rows);
      const int64_t x = (2 * (at % columns) + 1) * shape.width / (2 * columns);
      bool is_black = true;
      for (int64_t channel = 0; channel < shape.channels && is_black; ++channel) {
        const double value =
            load_sample<Sample>(image.pixels.data(), (y * shape.width + x) * shape.channels + channel);
        is_black = shape.is_picture() ? value < static_cast<double>(level) : value == 0;
      }
      shades[at] = is_black ? Shade::black : Shade::light;
    }
  });
  return shades;
}

void flood_from_edges(std::vector<Shade>& shades, int64_t rows, int64_t columns) {
  std::vector<std::pair<int64_t, int64_t>> open;
  const auto reach = [&](int64_t y, int64_t x) {
    if (y >= 0 && y < rows && x >= 0 && x < columns && shades[y * columns + x] == Shade::black) {
      shades[y * columns + x] = Shade::border;
      open.emplace_back(y, x);
    }
  };
  for (int64_t y = 0; y < rows; ++y) {
    reach(y, 0);
    reach(y, columns - 1);
  }
  for (int64_t x = 0; x < columns; ++x) {
    reach(0, x);
    reach(rows - 1, x);
  }
  while (!open.empty()) {
    const auto [y, x] = open.back();
    open.pop_back();
    reach(y - 1, x);
    reach(y + 1, x);
    reach(y, x - 1);
    reach(y, x + 1);
  }
}

}  // namespace

BlackBorder::BlackBorder(const ImageFile& frame, int64_t level) {
  const ImageShape shape = frame.shape();
  // A slide cannot be decoded whole.
  if (level == 0 || shape.height > most_image_pixels / 4 / shape.width || shape.bytes() > most_image_bytes) {
    return;
  }
  const Bitmap image = frame.read({.least_height = least_cells, .least_width = least_cells});
  const auto cells_along = [](int64_t pixels) { return pixels / std::max<int64_t>(pixels / least_cells, 1); };
  const int64_t rows = cells_along(image.shape.height);
  const int64_t columns = cells_along(image.shape.width);
  std::vector<Shade> shades = shades_of(image, rows, columns, level);
  flood_from_edges(shades, rows, columns);

  // A run of cells extends the part above it, if that is as wide.
  std::vector<size_t> above;
  for (int64_t y = 0; y < rows; ++y) {
    const int64_t top = y * shape.height / rows;
    const int64_t height = (y + 1) * shape.height / rows - top;
    std::vector<size_t> here;
    for (int64_t x = 0; x < columns; ++x) {
      const int64_t first = x;
      while (x < columns && shades[y * columns + x] == Shade::border) {
        ++x;
      }
      if (x == first) {
        continue;
      }
      const int64_t left = first * shape.width / columns;
      const int64_t width = x * shape.width / columns - left;
      const auto same = std::ranges::find_if(
          above, [&](size_t part) { return parts_[part].left == left && parts_[part].width == width; });
      here.push_back(same == above.end() ? parts_.size() : *same);
      if (same == above.end()) {
        parts_.push_back({top, left, 0, width});
      }
      parts_[here.back()].height += height;
    }
    above = std::move(here);
  }
  if (parts_.size() > most_border_parts || share_of(whole_region(shape)) > largest_border) {
    parts_.clear();
  }
  parts_.shrink_to_fit();
}

double BlackBorder::share_of(Region region) const {
  const int64_t bottom = region.top + region.height;
  const int64_t right = region.left + region.width;
  int64_t area = 0;
  for (const Region& part : parts_) {
    if (part.top >= bottom) {
      break;
    }
    area += std::max<int64_t>(std::min(bottom, part.top + part.height) - std::max(region.top, part.top), 0) *
            std::max<int64_t>(std::min(right, part.left + part.width) - std::max(region.left, part.left), 0);
  }
  return static_cast<double>(area) / static_cast<double>(region.height * region.width);
}

}  // namespace sidelight
