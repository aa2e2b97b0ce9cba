// Highway includes this file once for each instruction set.
#if defined(SIDELIGHT_CPU_TRANSPOSE) == defined(HWY_TARGET_TOGGLE)
#ifdef SIDELIGHT_CPU_TRANSPOSE
#undef SIDELIGHT_CPU_TRANSPOSE
#else
#define SIDELIGHT_CPU_TRANSPOSE
#endif

#include <hwy/highway.h>

#include <bit>

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Of as many vectors as each has lanes. A round is a perfect shuffle, and log2(lanes) of those transpose.
template <typename Tag, size_t lanes>
HWY_INLINE void transpose_square([[maybe_unused]] Tag tag, [[maybe_unused]] hn::Vec<Tag> (&square)[lanes]) {
#if HWY_TARGET != HWY_SCALAR
  constexpr int rounds = std::countr_zero(lanes);
  HWY_UNROLL(4)
  for (int round = 0; round < rounds; ++round) {
    hn::Vec<Tag> shuffled[lanes];
    HWY_UNROLL(8)
    for (size_t row = 0; row < lanes / 2; ++row) {
      shuffled[2 * row] = hn::InterleaveWholeLower(tag, square[row], square[row + lanes / 2]);
      shuffled[2 * row + 1] = hn::InterleaveWholeUpper(tag, square[row], square[row + lanes / 2]);
    }
    HWY_UNROLL(16)
    for (size_t row = 0; row < lanes; ++row) {
      square[row] = shuffled[row];
    }
  }
#endif
}

}  // namespace sidelight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
