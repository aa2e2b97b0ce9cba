#include "eval/patch_maps.hpp"

#include "formats/resize.hpp"

namespace sidelight {

Matrix resized(const Matrix& map, int64_t rows, int64_t columns) {
  const Resizer resize({map.rows, map.columns, 1, DType::f32}, rows, columns);
  return {rows, columns,
          resize({reinterpret_cast<const uint8_t*>(map.values.data()), map.values.size() * sizeof(float)})};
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
