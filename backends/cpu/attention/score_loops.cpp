#include "cpu/attention/score_loops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE __BASE_FILE__
#include <hwy/foreach_target.h>

#include "cpu/exponential-inl.hpp"
// Last, since the loops above have variables of these names.
#include "cpu/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::HWY_NAMESPACE {
namespace {

void exponentiate_tile(ScoreTile tile, RunningSoftmax running) {
  const Floats floats;
  const int64_t end = tile.keys * tile.columns;
  for (int64_t column = 0; column < tile.columns; column += lanes) {
    const Vector earlier_largest = hn::LoadU(floats, running.largest + column);
    Vector largest = earlier_largest;
    for (int64_t at = column; at < end; at += tile.columns) {
      largest = hn::Max(largest, hn::LoadU(floats, tile.scores + at));
    }
    Vector total = hn::Zero(floats);
    for (int64_t at = column; at < end; at += tile.columns) {
      const Vector term = exponential(floats, hn::Sub(hn::LoadU(floats, tile.scores + at), largest));
      hn::StoreU(term, floats, tile.scores + at);
      total = hn::Add(total, term);
    }
    const Vector decay = exponential(floats, hn::Sub(earlier_largest, largest));
    total = hn::MulAdd(hn::LoadU(floats, running.total + column), decay, total);
    hn::StoreU(largest, floats, running.largest + column);
    hn::StoreU(total, floats, running.total + column);
    hn::StoreU(decay, floats, running.decay + column);
  }
}

void differentiate_tile(ScoreTile tile, const float* log_sum_exp, const float* mean_slopes, float* slopes) {
  const Floats floats;
  const int64_t end = tile.keys * tile.columns;
  for (int64_t column = 0; column < tile.columns; column += lanes) {
    const Vector normalizer = hn::LoadU(floats, log_sum_exp + column);
    const Vector mean_slope = hn::LoadU(floats, mean_slopes + column);
    for (int64_t at = column; at < end; at += tile.columns) {
      const Vector probability =
          exponential(floats, hn::Sub(hn::LoadU(floats, tile.scores + at), normalizer));
      hn::StoreU(probability, floats, tile.scores + at);
      hn::StoreU(hn::Mul(probability, hn::Sub(hn::LoadU(floats, slopes + at), mean_slope)), floats,
                 slopes + at);
    }
  }
}

}  // namespace
}  // namespace sidelight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sidelight::cpu {

HWY_EXPORT(exponentiate_tile);
HWY_EXPORT(differentiate_tile);

void exponentiate(ScoreTile tile, RunningSoftmax running) {
  HWY_DYNAMIC_DISPATCH(exponentiate_tile)(tile, running);
}

void differentiate_softmax(ScoreTile tile, const float* log_sum_exp, const float* mean_slopes,
                           float* slopes) {
  HWY_DYNAMIC_DISPATCH(differentiate_tile)(tile, log_sum_exp, mean_slopes, slopes);
}

}  // namespace sidelight::cpu
#endif
