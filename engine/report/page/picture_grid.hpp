#pragma once

#include "formats/bitmap.hpp"

namespace sidelight {

struct Tile {
  Bitmap picture;
  /// Below the picture. May be empty.
  std::string caption;
  /// Shown on hovering.
  std::string hint;
};

/// An SVG document with the pictures inside it, row by row. The first column can be set apart from the
/// others.
std::string picture_grid(const std::string& title, const std::vector<Tile>& tiles, int64_t columns,
                         bool is_first_apart = false);

/// HTML with a card for every `each` tiles, which has the caption of its first.
std::string picture_cards(const std::vector<Tile>& tiles, size_t each);

}  // namespace sidelight
