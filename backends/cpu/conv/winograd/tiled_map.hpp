#pragma once

#include <array>

#include "cpu/conv/winograd/layout.hpp"
#include "cpu/conv/winograd/transforms.hpp"

namespace sidelight::cpu::winograd {

struct MapSize {
  int64_t height;
  int64_t width;
  int64_t channels;
};

/// A batch of maps seen as one window a tile. Tiles are numbered row by row, image after image.
struct TiledMap {
  MapSize size;
  Transform transform;
  /// The distance between neighbouring windows, and how far the first reaches beyond the map.
  int64_t step;
  int64_t padding;
  int64_t tile_rows;
  int64_t tile_columns;

  /// The address of each pixel in a tile's window, or null outside the map.
  template <typename Float>
  auto window(Float* map, int64_t tile) const {
    const int64_t image = tile / (tile_rows * tile_columns);
    const int64_t top = tile / tile_columns % tile_rows * step - padding;
    const int64_t left = tile % tile_columns * step - padding;
    std::array<Float*, int64_t{max_side} * max_side> pixels;
    auto pixel = pixels.begin();
    for (int64_t row = top; row < top + transform.side; ++row) {
      for (int64_t column = left; column < left + transform.side; ++column) {
        const bool is_inside = row >= 0 && row < size.height && column >= 0 && column < size.width;
        const int64_t offset = ((image * size.height + row) * size.width + column) * size.channels;
        *pixel++ = is_inside ? map + offset : nullptr;
      }
    }
    return pixels;
  }

  void to_points(const float* map, int64_t tile, float* points, int64_t point_stride) const {
    transform.to_points(window(map, tile).data(), points, point_stride, size.channels);
  }

  void from_points(const float* points, int64_t point_stride, float* map, int64_t tile) const {
    transform.from_points(points, point_stride, window(map, tile).data(), size.channels);
  }

  /// Prefetches one of `parts` equal parts of the memory where a run of tiles roughly lies.
  /// Always inlined, because GCC takes a function that only prefetches for pure and drops its calls.
  [[gnu::always_inline]] void prefetch(const float* map, int64_t first_tile, int64_t tiles, int64_t part,
                                       int64_t parts) const {
    const int64_t tile_floats = size.height * size.width * size.channels / (tile_rows * tile_columns);
    const int64_t part_floats = tiles * tile_floats / parts;
    const float* start = map + first_tile * tile_floats + part * part_floats;
    for (int64_t offset = 0; offset < part_floats; offset += line_floats) {
      __builtin_prefetch(start + offset, /*for writing*/ 0, /*into the second level*/ 2);
    }
  }
};

}  // namespace sidelight::cpu::winograd
