// Loops over the short rows of one head.
#pragma once

#include "cpu/bf16.hpp"

namespace sidelight::cpu {

template <typename Pointer>
struct Rows {
  Pointer data;
  int64_t stride;

  Pointer operator[](int64_t row) const { return data + row * stride; }
  Rows from(int64_t row) const { return {(*this)[row], stride}; }
  template <typename Other>
  Rows<Other> as() const {
    return {data, stride};
  }
};

struct Extent {
  int64_t rows;
  int64_t columns;
};

void copy_scaled(Rows<Source> from, Extent extent, float factor, Rows<Target> to);
/// Copies with a factor for each row. `to` may be `from`.
void scale_each_row(Rows<float*> from, Extent extent, const float* factors, Rows<Target> to);
void dot_each_row(Rows<Source> a, Rows<Source> b, Extent extent, float* products);

}  // namespace sidelight::cpu
