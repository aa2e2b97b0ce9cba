#include "cpu/attention/row_loops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/attention/row_loops.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vector_loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE void scale_row(Source from, int64_t columns, float factor, Target to) {
  for_each_vector(columns, [=](auto tag, int64_t at) HWY_ATTR {
    store(hn::Mul(load(tag, from + at), hn::Set(tag, factor)), tag, to + at);
  });
}

void copy_rows(Rows<Source> from, Extent extent, float factor, Rows<Target> to) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    scale_row(from[row], extent.columns, factor, to[row]);
  }
}

void scale_rows(Rows<float*> from, Extent extent, const float* factors, Rows<Target> to) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    scale_row(from[row], extent.columns, factors[row], to[row]);
  }
}

constexpr int64_t square_side = 4;

HWY_INLINE void transpose_square(Rows<float*> from, float factor, Rows<float*> to) {
#if HWY_TARGET == HWY_SCALAR
  for (int64_t row = 0; row < square_side; ++row) {
    for (int64_t column = 0; column < square_side; ++column) {
      to[column][row] = factor * from[row][column];
    }
  }
#else
  const hn::FixedTag<float, square_side> four;
  const auto row = [=](int64_t index)
                       HWY_ATTR { return hn::Mul(hn::LoadU(four, from[index]), hn::Set(four, factor)); };
  const auto even_left = hn::InterleaveLower(four, row(0), row(2));
  const auto even_right = hn::InterleaveUpper(four, row(0), row(2));
  const auto odd_left = hn::InterleaveLower(four, row(1), row(3));
  const auto odd_right = hn::InterleaveUpper(four, row(1), row(3));
  hn::StoreU(hn::InterleaveLower(four, even_left, odd_left), four, to[0]);
  hn::StoreU(hn::InterleaveUpper(four, even_left, odd_left), four, to[1]);
  hn::StoreU(hn::InterleaveLower(four, even_right, odd_right), four, to[2]);
  hn::StoreU(hn::InterleaveUpper(four, even_right, odd_right), four, to[3]);
#endif
}

void transpose_rows(Rows<float*> from, Extent extent, float factor, Rows<float*> to) {
  const Extent squares{extent.rows - extent.rows % square_side,
                       extent.columns - extent.columns % square_side};
  for (int64_t row = 0; row < squares.rows; row += square_side) {
    for (int64_t column = 0; column < squares.columns; column += square_side) {
      transpose_square({from[row] + column, from.stride}, factor, {to[column] + row, to.stride});
    }
  }
  for (int64_t row = 0; row < extent.rows; ++row) {
    for (int64_t column = row < squares.rows ? squares.columns : 0; column < extent.columns; ++column) {
      to[column][row] = factor * from[row][column];
    }
  }
}

void dot_rows(Rows<Source> a, Rows<Source> b, Extent extent, float* products) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    products[row] = sum_of_vectors(extent.columns, [=](auto tag, int64_t at) HWY_ATTR {
      return hn::Mul(load(tag, a[row] + at), load(tag, b[row] + at));
    });
  }
}

}  // namespace
}  // namespace sidelight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sidelight::cpu {

HWY_EXPORT(copy_rows);
HWY_EXPORT(transpose_rows);
HWY_EXPORT(scale_rows);
HWY_EXPORT(dot_rows);

void copy_scaled(Rows<Source> from, Extent extent, float factor, Rows<Target> to) {
  HWY_DYNAMIC_DISPATCH(copy_rows)(from, extent, factor, to);
}

void transpose_scaled(Rows<float*> from, Extent extent, float factor, Rows<float*> to) {
  HWY_DYNAMIC_DISPATCH(transpose_rows)(from, extent, factor, to);
}

void scale_each_row(Rows<float*> from, Extent extent, const float* factors, Rows<Target> to) {
  HWY_DYNAMIC_DISPATCH(scale_rows)(from, extent, factors, to);
}

void dot_each_row(Rows<Source> a, Rows<Source> b, Extent extent, float* products) {
  HWY_DYNAMIC_DISPATCH(dot_rows)(a, b, extent, products);
}

}  // namespace sidelight::cpu
#endif
