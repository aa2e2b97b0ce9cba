#include "cpu/product/operand_copies.hpp"

#include <hwy/cache_control.h>

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE __BASE_FILE__
#include <hwy/foreach_target.h>

#include "cpu/transpose-inl.hpp"
#include "cpu/vector_loops-inl.hpp"
// Last, since the loops above have variables of these names.
#include "cpu/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::HWY_NAMESPACE {
namespace {

/// Rows lie too far apart for the processor to foresee.
constexpr int64_t rows_ahead = 8;

template <typename Tag>
HWY_INLINE auto bf16_bits(Tag tag, const float* from) {
  const auto halves = hn::DemoteTo(hn::Rebind<hwy::bfloat16_t, Tag>(), load(tag, from));
  return hn::PromoteTo(hn::RebindToUnsigned<Tag>(), hn::BitCast(hn::Rebind<uint16_t, Tag>(), halves));
}

template <typename Tag>
HWY_INLINE auto bf16_bits(Tag /*tag*/, const BFloat16* from) {
  const auto halves = hn::LoadU(hn::Rebind<uint16_t, Tag>(), reinterpret_cast<const uint16_t*>(from));
  return hn::PromoteTo(hn::RebindToUnsigned<Tag>(), halves);
}

// The copies come by value: vector stores may alias anything, and would force their fields to be reloaded.

template <typename Number>
void pair_rows(MatrixCopy copy) {
  for (int64_t row = 0; row < copy.rows; row += 2) {
    const Number* even = copy.from.as<Number>() + row * copy.stride;
    const bool has_odd = row + 1 < copy.rows;
    for_each_vector(copy.columns, [=](auto tag, int64_t at) HWY_ATTR {
      hwy::Prefetch(even + rows_ahead * copy.stride + at);
      hwy::Prefetch(even + (rows_ahead + 1) * copy.stride + at);
      auto pairs = bf16_bits(tag, even + at);
      if (has_odd) {
        pairs = hn::Or(pairs, hn::ShiftLeft<16>(bf16_bits(tag, even + copy.stride + at)));
      }
      store(hn::BitCast(tag, pairs), tag, copy.to + row / 2 * copy.to_stride + at);
    });
  }
}

void rows_to_steps(MatrixCopy copy, DType operands) {
  if (operands == DType::bf16) {
    copy.from.is_bf16() ? pair_rows<BFloat16>(copy) : pair_rows<float>(copy);
    return;
  }
  for (int64_t row = 0; row < copy.rows; ++row) {
    const float* from = copy.from.as<float>() + row * copy.stride;
    for_each_vector(copy.columns, [=](auto tag, int64_t at) HWY_ATTR {
      hwy::Prefetch(from + rows_ahead * copy.stride + at);
      store(load(tag, from + at), tag, copy.to + row * copy.to_stride + at);
    });
  }
}

void columns_to_steps(MatrixCopy copy) {
  const int64_t steps = copy.columns / numbers_a_word(copy.from.dtype());
  const int64_t stride = copy.stride / numbers_a_word(copy.from.dtype());
  for (int64_t row = 0; row < copy.rows; row += lanes) {
    for (int64_t step = 0; step < steps; step += lanes) {
      const Word* from = copy.from.as<Word>() + row * stride + step;
      Word* to = copy.to + step * copy.to_stride + row;
      if (row + lanes > copy.rows || step + lanes > steps) {
        for (int64_t down = 0; down < std::min(lanes, copy.rows - row); ++down) {
          for (int64_t across = 0; across < std::min(lanes, steps - step); ++across) {
            hwy::CopyBytes<sizeof(Word)>(from + down * stride + across, to + across * copy.to_stride + down);
          }
        }
        continue;
      }
      Vector square[lanes];
      HWY_UNROLL(16)
      for (int64_t lane = 0; lane < lanes; ++lane) {
        __builtin_prefetch(from + (lane + lanes) * stride, /*for writing*/ 0, /*into the second level*/ 2);
        square[lane] = load(Floats(), from + lane * stride);
      }
      transpose_square(Floats(), square);
      HWY_UNROLL(16)
      for (int64_t lane = 0; lane < lanes; ++lane) {
        store(square[lane], Floats(), to + lane * copy.to_stride);
      }
    }
  }
}

}  // namespace
}  // namespace sidelight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sidelight::cpu {

HWY_EXPORT(rows_to_steps);
HWY_EXPORT(columns_to_steps);

void copy_rows_to_steps(const MatrixCopy& copy, DType operands) {
  HWY_DYNAMIC_DISPATCH(rows_to_steps)(copy, operands);
}

void copy_columns_to_steps(const MatrixCopy& copy) {
  HWY_DYNAMIC_DISPATCH(columns_to_steps)(copy);
}

}  // namespace sidelight::cpu
#endif
