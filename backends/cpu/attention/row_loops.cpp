#include "cpu/attention/row_loops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE __BASE_FILE__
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

/// A head's rows lie too far apart for the processor to foresee, but each is followed by one of the next
/// head.
HWY_INLINE void prefetch_following(Source row, int64_t columns) {
  for (int64_t at = columns; at < 2 * columns; at += row.is_bf16() ? 32 : 16) {
    // Into the second-level cache, where it waits until this head is done.
    __builtin_prefetch((row + at).as<std::byte>(), 0, 2);
  }
}

void copy_rows(Rows<Source> from, Extent extent, float factor, Rows<Target> to) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    prefetch_following(from[row], extent.columns);
    prefetch_following(to[row], extent.columns);
    scale_row(from[row], extent.columns, factor, to[row]);
  }
}

void scale_rows(Rows<float*> from, Extent extent, const float* factors, Rows<Target> to) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    scale_row(from[row], extent.columns, factors[row], to[row]);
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
HWY_EXPORT(scale_rows);
HWY_EXPORT(dot_rows);

void copy_scaled(Rows<Source> from, Extent extent, float factor, Rows<Target> to) {
  HWY_DYNAMIC_DISPATCH(copy_rows)(from, extent, factor, to);
}

void scale_each_row(Rows<float*> from, Extent extent, const float* factors, Rows<Target> to) {
  HWY_DYNAMIC_DISPATCH(scale_rows)(from, extent, factors, to);
}

void dot_each_row(Rows<Source> a, Rows<Source> b, Extent extent, float* products) {
  HWY_DYNAMIC_DISPATCH(dot_rows)(a, b, extent, products);
}

}  // namespace sidelight::cpu
#endif
