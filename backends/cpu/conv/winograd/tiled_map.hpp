#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <type_traits>

#include "cpu/conv/winograd/layout.hpp"
#include "cpu/conv/winograd/transforms.hpp"

namespace sidelight::cpu::winograd {

struct MapSize {
  int64_t batch;
  int64_t height;
  int64_t width;
  int64_t channels;
};

/// Where each batch of one map is: at every `step`th entry of a kernel's inputs or outputs.
template <typename Void>
struct Batches {
  Void* const* addresses;
  int64_t step = 1;

  auto* operator[](int64_t batch) const {
    using Byte = std::conditional_t<std::is_const_v<Void>, const std::byte, std::byte>;
    return static_cast<Byte*>(addresses[batch * step]);
  }
};

/// Batches of maps seen as one window a tile. Tiles are numbered row by row, image after image.
struct TiledMap {
  MapSize size;
  int64_t pixel_bytes;
  Transform transform;
  /// The distance between neighbouring windows, and how far the first reaches beyond the map.
  int64_t step;
  int64_t padding;
  int64_t tile_rows;
  int64_t tile_columns;

  /// The address of each pixel in a tile's window, or null outside the map.
  template <typename Void>
  auto window(Batches<Void> map, int64_t tile) const {
    const int64_t image = tile / (tile_rows * tile_columns);
    const int64_t top = tile / tile_columns % tile_rows * step - padding;
    const int64_t left = tile % tile_columns * step - padding;
    auto* start = map[image / size.batch] + image % size.batch * size.height * size.width * pixel_bytes;
    std::array<Void*, int64_t{max_side} * max_side> pixels;
    auto pixel = pixels.begin();
    for (int64_t row = top; row < top + transform.side; ++row) {
      for (int64_t column = left; column < left + transform.side; ++column) {
        const bool is_inside = row >= 0 && row < size.height && column >= 0 && column < size.width;
        *pixel++ = is_inside ? start + (row * size.width + column) * pixel_bytes : nullptr;
      }
    }
    return pixels;
  }

  void to_points(Batches<const void> map, int64_t tile, float* points, int64_t point_stride) const {
    transform.to_points(window(map, tile).data(), points, point_stride, size.channels);
  }

  void from_points(const float* points, int64_t point_stride, Batches<void> map, int64_t tile) const {
    transform.from_points(points, point_stride, window(map, tile).data(), size.channels);
  }

  /// The memory where a run of tiles roughly lies, up to the end of the first one's batch.
  template <typename Void>
  std::span<const std::byte> memory_of(Batches<Void> map, int64_t first_tile, int64_t tiles) const {
    if (tiles == 0) {
      return {};
    }
    const int64_t image_tiles = tile_rows * tile_columns;
    const int64_t batch_tiles = size.batch * image_tiles;
    const int64_t first = first_tile % batch_tiles;
    const auto offset_of = [&](int64_t tile) {
      return tile * size.height * size.width * pixel_bytes / image_tiles;
    };
    const std::byte* batch = map[first_tile / batch_tiles];
    return {batch + offset_of(first), batch + offset_of(std::min(first + tiles, batch_tiles))};
  }
};

/// Prefetches one of `parts` equal parts of some memory.
/// Always inlined, because GCC takes a function that only prefetches for pure and drops its calls.
[[gnu::always_inline]] inline void prefetch(std::span<const std::byte> memory, int64_t part, int64_t parts) {
  const size_t part_bytes = memory.size() / parts;
  for (size_t offset = 0; offset < part_bytes; offset += line_floats * sizeof(float)) {
    __builtin_prefetch(&memory[part * part_bytes + offset], /*for writing*/ 0, /*into the second level*/ 2);
  }
}

}  // namespace sidelight::cpu::winograd
