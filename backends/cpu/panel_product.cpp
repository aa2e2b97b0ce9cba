#include "cpu/panel_product.hpp"

#include <hwy/cache_control.h>

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/panel_product.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, PanelMultiplier::column_multiple>;
using Vector = hn::Vec<Floats>;
constexpr int64_t lanes = hn::MaxLanes(Floats());

/// Six rows of sums take 24 of 32 registers, or 12 of 16.
constexpr int panel_vectors = HWY_REGISTERS >= 32 ? 4 : 2;
static_assert(panel_vectors * lanes <= PanelMultiplier::max_panel_width);

constexpr int64_t line_floats = 16;

/// Takes a cache line for each step of the depth from the upcoming memory. Where there is none, `b` stands
/// in.
HWY_INLINE const float* take_upcoming(PanelProduct& product) {
  for (std::span<const float>& memory : product.upcoming) {
    if (!memory.empty()) {
      const float* start = memory.data();
      memory = memory.subspan(std::min<size_t>(product.depth * line_floats, memory.size()));
      return start;
    }
  }
  return product.b;
}

/// Computes `rows` rows from `first_row` on, with all their sums in registers.
template <int rows, int vectors>
HWY_INLINE void multiply_rows(PanelProduct& product, int64_t first_row) {
  const Floats floats;
  const float* upcoming = take_upcoming(product);
  const float* a = product.a + first_row * product.a_row_stride;
  const float* b = product.b;
  float* c = product.c + first_row * product.c_stride;

  Vector sums[rows][vectors];
  HWY_UNROLL(24)
  for (int i = 0; i < rows * vectors; ++i) {
    sums[i / vectors][i % vectors] = hn::Zero(floats);
    hwy::Prefetch(c + i / vectors * product.c_stride + i % vectors * lanes);
  }
  HWY_UNROLL(2)
  for (int64_t step = 0; step < product.depth; ++step) {
    HWY_UNROLL(6)
    for (int row = 0; row < rows; ++row) {
      const Vector factor = hn::Set(floats, a[row * product.a_row_stride]);
      HWY_UNROLL(4)
      for (int vector = 0; vector < vectors; ++vector) {
        sums[row][vector] = hn::MulAdd(factor, hn::LoadU(floats, b + vector * lanes), sums[row][vector]);
      }
    }
    __builtin_prefetch(upcoming + step * line_floats, /*for writing*/ 0, /*into the second level*/ 2);
    a += product.a_depth_stride;
    b += product.b_stride;
  }
  HWY_UNROLL(24)
  for (int i = 0; i < rows * vectors; ++i) {
    float* target = c + i / vectors * product.c_stride + i % vectors * lanes;
    const Vector sum = sums[i / vectors][i % vectors];
    hn::StoreU(product.accumulate ? hn::Add(sum, hn::LoadU(floats, target)) : sum, floats, target);
  }
}

template <int vectors>
void multiply(const PanelProduct& given) {
  if constexpr (vectors > 1) {
    if (given.columns < vectors * lanes) {
      multiply<vectors - 1>(given);
      return;
    }
  }
  // No store can alias a copy, so its fields stay in registers.
  PanelProduct product = given;
  int64_t row = 0;
  for (; row + PanelMultiplier::rows_at_once <= product.rows; row += PanelMultiplier::rows_at_once) {
    multiply_rows<PanelMultiplier::rows_at_once, vectors>(product, row);
  }
  if (row + 4 <= product.rows) {
    multiply_rows<4, vectors>(product, row);
    row += 4;
  }
  if (row + 2 <= product.rows) {
    multiply_rows<2, vectors>(product, row);
    row += 2;
  }
  if (row < product.rows) {
    multiply_rows<1, vectors>(product, row);
  }
}

PanelMultiplier select_multiplier() {
  return {panel_vectors * lanes, multiply<panel_vectors>};
}

}  // namespace
}  // namespace sidelight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sidelight::cpu {

HWY_EXPORT(select_multiplier);

PanelMultiplier panel_multiplier() {
  return HWY_DYNAMIC_DISPATCH(select_multiplier)();
}

}  // namespace sidelight::cpu
#endif
