// The vectors that panels and attention's tiles are padded for. Highway includes this file once for each
// instruction set.
#if defined(SIDELIGHT_CPU_LANES) == defined(HWY_TARGET_TOGGLE)
#ifdef SIDELIGHT_CPU_LANES
#undef SIDELIGHT_CPU_LANES
#else
#define SIDELIGHT_CPU_LANES
#endif

#include <hwy/highway.h>

#include <cstdint>

namespace sidelight::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, 16>;
using Vector = hn::Vec<Floats>;
inline constexpr int64_t lanes = hn::MaxLanes(Floats());

}  // namespace sidelight::cpu::HWY_NAMESPACE

#endif
