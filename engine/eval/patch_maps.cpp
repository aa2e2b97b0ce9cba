#include "eval/patch_maps.hpp"

#include <algorithm>

#include "formats/resize.hpp"

namespace sidelight {
namespace {

/// The region may pass the map's edges.
Matrix part_of(const Matrix& map, Region region, float outside) {
  Matrix part{region.height, region.width, std::vector<float>(region.height * region.width, outside)};
  const Region inside = overlap(region, {0, 0, map.rows, map.columns});
  for (int64_t row = inside.top; row < inside.top + inside.height; ++row) {
    std::copy_n(&map.values[row * map.columns + inside.left], inside.width,
                &part.values[(row - region.top) * region.width + inside.left - region.left]);
  }
  return part;
}

}  // namespace

Matrix resized(const Matrix& map, int64_t rows, int64_t columns) {
  const Resizer resize({map.rows, map.columns, 1, DType::f32}, rows, columns);
  return {rows, columns,
          resize({reinterpret_cast<const uint8_t*>(map.values.data()), map.values.size() * sizeof(float)})};
}

Matrix over_image(const Matrix& map, int64_t rows, int64_t columns, const DataSets& data) {
  const Region frame = frame_of({rows, columns}, data.shape(), data.framing());
  return part_of(resized(map, frame.height, frame.width), {-frame.top, -frame.left, rows, columns},
                 std::min(std::ranges::min(map.values), 0.0F));
}

Matrix over_frame(const Matrix& map, int64_t rows, int64_t columns, const DataSets& data) {
  return resized(part_of(map, frame_of({map.rows, map.columns}, data.shape(), data.framing()), 0), rows,
                 columns);
}

Matrix patch_logits(const LinearHead& head, std::span<const float> patches, const Shape& grid) {
  Matrix logits{grid[0], grid[1]};
  const size_t width = head.centre.size();
  for (size_t first = 0; first < patches.size(); first += width) {
    double logit = head.bias[0];
    for (size_t column = 0; column < width; ++column) {
      logit += (patches[first + column] - head.centre[column]) * head.weight[column];
    }
    logits.values.push_back(static_cast<float>(logit));
  }
  return logits;
}

}  // namespace sidelight
