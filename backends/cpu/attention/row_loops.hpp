// Loops over the short rows of one head.
#pragma once

#include <cstdint>

namespace sidelight::cpu {

template <typename Float>
struct Rows {
  Float* data;
  int64_t stride;

  Float* operator[](int64_t row) const { return data + row * stride; }
  Rows from(int64_t row) const { return {(*this)[row], stride}; }
  Rows<const Float> read_only() const { return {data, stride}; }
};

struct Extent {
  int64_t rows;
  int64_t columns;
};

void copy_scaled(Rows<const float> from, Extent extent, float factor, Rows<float> to);
/// As copy_scaled, but rows become columns.
void transpose_scaled(Rows<const float> from, Extent extent, float factor, Rows<float> to);
/// Copies with a factor for each row. `to` may be `from`.
void scale_each_row(Rows<const float> from, Extent extent, const float* factors, Rows<float> to);
void dot_each_row(Rows<const float> a, Rows<const float> b, Extent extent, float* products);

}  // namespace sidelight::cpu
