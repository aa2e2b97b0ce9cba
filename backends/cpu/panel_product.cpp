#include "cpu/panel_product.hpp"

#include <hwy/cache_control.h>

#include <algorithm>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE __BASE_FILE__
#include <hwy/foreach_target.h>

#include "cpu/vector_loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::HWY_NAMESPACE {
namespace {

using Floats = hn::CappedTag<float, PanelMultiplier::column_multiple>;
using Vector = hn::Vec<Floats>;
constexpr int64_t lanes = hn::MaxLanes(Floats());

/// Six rows of sums take 24 of 32 registers, or 12 of 16.
constexpr int panel_vectors = HWY_REGISTERS >= 32 ? 4 : 2;
static_assert(panel_vectors * lanes <= PanelMultiplier::max_panel_width);

constexpr size_t line_bytes = 64;

/// Takes a cache line for each step of the depth from the upcoming memory. Where there is none, `b` stands
/// in.
template <typename Product>
HWY_INLINE const std::byte* take_upcoming(Product& product) {
  for (std::span<const std::byte>& memory : product.upcoming) {
    if (!memory.empty()) {
      const std::byte* start = memory.data();
      memory = memory.subspan(std::min(product.depth * line_bytes, memory.size()));
      return start;
    }
  }
  return reinterpret_cast<const std::byte*>(product.b);
}

HWY_INLINE Vector add_product(Vector sum, float a, const float* b) {
  return hn::MulAdd(hn::Set(Floats(), a), hn::LoadU(Floats(), b), sum);
}

#if HWY_NATIVE_DOT_BF16 && HWY_ARCH_X86
HWY_INLINE Vector add_product(Vector sum, const Bf16Pair& a, const Bf16Pair* b) {
  const hn::Repartition<hwy::bfloat16_t, Floats> halves;
  Vector unused = sum;
  return hn::ReorderWidenMulAccumulate(
      Floats(), hn::BitCast(halves, hn::Set(Floats(), std::bit_cast<float>(a))),
      hn::LoadU(halves, reinterpret_cast<const hwy::bfloat16_t*>(b)), sum, unused);
}
#endif

/// Computes `rows` rows from `first_row` on, with all their sums in registers.
template <int rows, int vectors, typename Product>
HWY_INLINE void multiply_rows(Product& product, int64_t first_row) {
  const Floats floats;
  const std::byte* upcoming = take_upcoming(product);
  const auto* a = product.a + first_row * product.a_row_stride;
  const auto* b = product.b;
  auto* c = product.c + first_row * product.c_stride;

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
      HWY_UNROLL(4)
      for (int vector = 0; vector < vectors; ++vector) {
        sums[row][vector] = add_product(sums[row][vector], a[row * product.a_row_stride], b + vector * lanes);
      }
    }
    __builtin_prefetch(upcoming + step * line_bytes, /*for writing*/ 0, /*into the second level*/ 2);
    a += product.a_depth_stride;
    b += product.b_stride;
  }
  HWY_UNROLL(24)
  for (int i = 0; i < rows * vectors; ++i) {
    auto* target = c + i / vectors * product.c_stride + i % vectors * lanes;
    const Vector sum = sums[i / vectors][i % vectors];
    store(product.accumulate ? hn::Add(sum, load(floats, target)) : sum, floats, target);
  }
}

template <int vectors, typename Product>
void multiply(const Product& given) {
  if constexpr (vectors > 1) {
    if (given.columns < vectors * lanes) {
      multiply<vectors - 1>(given);
      return;
    }
  }
  // No store can alias a copy, so its fields stay in registers.
  Product product = given;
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
  PanelMultiplier multiplier{panel_vectors * lanes, multiply<panel_vectors>};
#if HWY_NATIVE_DOT_BF16 && HWY_ARCH_X86
  multiplier.multiply_pairs = multiply<panel_vectors>;
  multiplier.multiply_pairs_to_bf16 = multiply<panel_vectors>;
#endif
  return multiplier;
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
