#include "cpu/product/block_loops.hpp"

#include <hwy/cache_control.h>

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE __BASE_FILE__
#include <hwy/foreach_target.h>

#include "cpu/transpose-inl.hpp"
#include "cpu/vector_loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_AVX2

constexpr int64_t lanes = 8;
using Floats = hn::FixedTag<float, lanes>;

/// Takes a few rows at a time, so that both the reads and the writes run on.
template <int64_t width>
void pack(Block block) {
  constexpr int64_t rows_at_once = 8;
  for (int64_t first = 0; first < block.depth; first += rows_at_once) {
    const int64_t last = std::min(first + rows_at_once, block.depth);
    for (int64_t at = 0; at < block.breadth; at += width) {
      float* panel = block.panels + at * block.depth;
      const int64_t count = block.breadth - at;
      for (int64_t step = first; step < last; ++step) {
        const float* from = block.from + step * block.stride + at;
        hwy::Prefetch(from + rows_at_once * block.stride);
        if (count >= width) {
          std::memcpy(panel + step * width, from, width * sizeof(float));
        } else {
          std::copy_n(from, count, panel + step * width);
        }
      }
    }
  }
}

void pack_transposed(Block block) {
  for (int64_t column = 0; column < block.breadth; column += lanes) {
    const int64_t in_panel = column % panel_columns;
    float* panel = block.panels + (column - in_panel) * block.depth + in_panel;
    const float* rows = block.from + column * block.stride;
    int64_t step = 0;
    for (; step + lanes <= block.depth; step += lanes) {
      hn::Vec<Floats> square[lanes];
      HWY_UNROLL(8)
      for (int64_t lane = 0; lane < lanes; ++lane) {
        hwy::Prefetch(rows + (lane + lanes) * block.stride + step);
        square[lane] = load(Floats(), rows + lane * block.stride + step);
      }
      transpose_square(Floats(), square);
      HWY_UNROLL(8)
      for (int64_t lane = 0; lane < lanes; ++lane) {
        store(square[lane], Floats(), panel + (step + lane) * panel_columns);
      }
    }
    for (; step < block.depth; ++step) {
      for (int64_t lane = 0; lane < lanes; ++lane) {
        panel[step * panel_columns + lane] = rows[lane * block.stride + step];
      }
    }
  }
}

void add(const float* terms, int64_t count, float* sums) {
  for (int64_t at = 0; at < count; at += lanes) {
    store(hn::Add(load(Floats(), sums + at), load(Floats(), terms + at)), Floats(), sums + at);
  }
}

const BlockLoops* select_block_loops() {
  static constexpr BlockLoops loops{pack<panel_rows>, pack<panel_columns>, pack_transposed, add};
  return &loops;
}

#else

const BlockLoops* select_block_loops() {
  return nullptr;
}

#endif

}  // namespace
}  // namespace sidelight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sidelight::cpu {

HWY_EXPORT(select_block_loops);

const BlockLoops* block_loops() {
  return HWY_DYNAMIC_DISPATCH(select_block_loops)();
}

}  // namespace sidelight::cpu
#endif
