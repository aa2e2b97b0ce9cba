// The vectors that a plane's rows are padded for. Highway includes this file once for each instruction set.
#if defined(SIDELIGHT_CPU_AUGMENT_LANES) == defined(HWY_TARGET_TOGGLE)
#ifdef SIDELIGHT_CPU_AUGMENT_LANES
#undef SIDELIGHT_CPU_AUGMENT_LANES
#else
#define SIDELIGHT_CPU_AUGMENT_LANES
#endif

#include <hwy/highway.h>

#include "cpu/augment/planes.hpp"

namespace sidelight::cpu::augment::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::CappedTag<float, max_lanes> floats;
inline constexpr auto lanes = static_cast<int64_t>(hn::MaxLanes(floats));

}  // namespace sidelight::cpu::augment::HWY_NAMESPACE

#endif
