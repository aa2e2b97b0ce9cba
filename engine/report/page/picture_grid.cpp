#include "report/page/picture_grid.hpp"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <algorithm>

#include "formats/png.hpp"
#include "report/page/canvas.hpp"
#include "report/page/markup.hpp"

namespace sidelight {
namespace {

std::string data_address(const Bitmap& picture) {
  const std::string png = encode_png(picture.shape, picture.pixels);
  std::vector<unsigned char> digits((png.size() + 2) / 3 * 4 + 1);
  const int length = EVP_EncodeBlock(digits.data(), reinterpret_cast<const unsigned char*>(png.data()),
                                     static_cast<int>(png.size()));
  return "data:image/png;base64," + std::string(digits.begin(), digits.begin() + length);
}

/// A very long or tall picture gets margins.
double shown_aspect(ImageShape shape) {
  return std::clamp(static_cast<double>(shape.height) / static_cast<double>(shape.width), 0.25, 2.0);
}

std::string image_markup(const Tile& tile, Spot corner, Spot size) {
  return fmt::format(
      R"(<image x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" href="{}"><title>{}</title></image>)",
      corner.x, corner.y, size.x, size.y, data_address(tile.picture), escape(tile.hint));
}

}  // namespace

std::string picture_grid(const std::string& title, const std::vector<Tile>& tiles, int64_t columns,
                         bool is_first_apart) {
  constexpr double margin = 4;
  const double gap = is_first_apart ? 10 : 0;
  const double pitch = (Canvas::width - gap) / static_cast<double>(columns);
  const double width = pitch - margin;
  const double height = width * shown_aspect(tiles.at(0).picture.shape);
  const bool has_captions =
      std::ranges::any_of(tiles, [](const Tile& tile) { return !tile.caption.empty(); });
  const double row_height = height + (has_captions ? 19 : margin);

  Canvas canvas;
  double bottom = 0;
  for (int64_t index = 0; index < std::ssize(tiles); ++index) {
    const Tile& tile = tiles[index];
    const int64_t row = index / columns;
    const int64_t column = index % columns;
    const Spot corner{margin / 2 + pitch * static_cast<double>(column) + (column > 0 ? gap : 0),
                      row_height * static_cast<double>(row)};
    canvas.add(image_markup(tile, corner, {width, height}));
    if (!tile.caption.empty()) {
      canvas.text({corner.x + width / 2, corner.y + height + 12}, tile.caption,
                  {"middle", static_cast<size_t>(pitch / Canvas::character_width)});
    }
    bottom = corner.y + row_height;
  }
  return canvas.finish(bottom, title);
}

std::string picture_cards(const std::vector<Tile>& tiles, size_t each) {
  std::string html = "<div class=\"cards\">\n";
  for (size_t first = 0; first < tiles.size(); first += each) {
    html += "<div><div>";
    for (const Tile& tile : std::span(tiles).subspan(first, each)) {
      const Spot size{100, 100 * shown_aspect(tile.picture.shape)};
      html += fmt::format(R"(<svg viewBox="0 0 {} {:.1f}" role="img">{}</svg>)", size.x, size.y,
                          image_markup(tile, {0, 0}, size));
    }
    html += "</div><p>" + escape(tiles[first].caption) + "</p></div>\n";
  }
  return html + "</div>\n";
}

}  // namespace sidelight
