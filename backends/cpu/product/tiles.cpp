#include "cpu/product/tiles.hpp"

#include <hwy/cache_control.h>

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE __BASE_FILE__
#include <hwy/foreach_target.h>

#include "cpu/transpose-inl.hpp"
#include "cpu/vector_loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_AVX3

constexpr int64_t lanes = 16;
using Words = hn::FixedTag<Word, lanes>;
using Vector = hn::Vec<Words>;
constexpr int64_t tile_vectors = tile_columns / lanes;

HWY_INLINE Vector load_words(const float* row, int64_t /*stride*/) {
  return hn::LoadU(Words(), row);
}

/// Pairs each number with the one below it.
HWY_INLINE Vector load_words(const BFloat16* row, int64_t stride) {
  const hn::RebindToUnsigned<Words> bits;
  const hn::Rebind<uint16_t, Words> halves;
  const auto* numbers = reinterpret_cast<const uint16_t*>(row);
  const auto low = hn::PromoteTo(bits, hn::LoadU(halves, numbers));
  const auto high = hn::PromoteTo(bits, hn::LoadU(halves, numbers + stride));
  return hn::BitCast(Words(), hn::Or(low, hn::ShiftLeft<16>(high)));
}

HWY_INLINE Word* place_of(const PanelCopy& packing, int64_t step, int64_t column) {
  const int64_t in_panel = column % tile_columns;
  return packing.panels + (column - in_panel) * packing.depth + step * tile_columns + in_panel;
}

template <typename Number>
void pack_numbers(const PanelCopy packing) {
  constexpr int64_t rows_a_word = sizeof(Word) / sizeof(Number);
  for (int64_t step = 0; step < packing.depth; ++step) {
    const Number* row = packing.from.as<Number>() + step * rows_a_word * packing.stride;
    for (int64_t column = 0; column < packing.columns; column += lanes) {
      hn::Store(load_words(row + column, packing.stride), Words(), place_of(packing, step, column));
    }
  }
}

void pack(const PanelCopy& packing) {
  packing.from.is_bf16() ? pack_numbers<BFloat16>(packing) : pack_numbers<float>(packing);
}

void pack_transposed(const PanelCopy& given) {
  // No store can alias a copy, so its fields stay in registers.
  const PanelCopy packing = given;
  for (int64_t column = 0; column < packing.columns; column += lanes) {
    for (int64_t step = 0; step < packing.depth; step += lanes) {
      const int64_t steps = std::min(lanes, packing.depth - step);
      Vector square[lanes];
      HWY_UNROLL(16)
      for (int64_t lane = 0; lane < lanes; ++lane) {
        const Source numbers = packing.from + (column + lane) * packing.stride;
        hwy::Prefetch((numbers + lanes * packing.stride).as<Word>() + step);
        square[lane] = hn::LoadN(Words(), numbers.as<Word>() + step, steps);
      }
      transpose_square(Words(), square);
      for (int64_t lane = 0; lane < steps; ++lane) {
        hn::Store(square[lane], Words(), place_of(packing, step + lane, column));
      }
    }
  }
}

template <bool is_bf16>
HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector sum) {
  if constexpr (is_bf16) {
    // Highway has this only in a further target, for which every other loop would be compiled too.
    // Given the member itself, GCC keeps the sums in memory.
    auto total = sum.raw;
    asm("vdpbf16ps %2, %1, %0" : "+v"(total) : "v"(a.raw), "v"(b.raw));
    return {total};
  } else {
    return hn::MulAdd(a, b, sum);
  }
}

using Sums = Vector[tile_rows][tile_vectors];

HWY_INLINE void finish_tile(const TileRow& tiles, int64_t first_column, const Sums& sums) {
  const Words floats;
  HWY_UNROLL(24)
  for (int64_t index = 0; index < tile_rows * tile_vectors; ++index) {
    const int64_t row = index / tile_vectors;
    const int64_t column = first_column + index % tile_vectors * lanes;
    if (row < tiles.rows) {
      Vector sum = sums[row][index % tile_vectors];
      if (tiles.bias != nullptr) {
        sum = hn::Add(sum, load(floats, tiles.bias + column));
      }
      if (tiles.addend) {
        sum = hn::Add(sum, load(floats, tiles.addend + (row * tiles.stride + column)));
      }
      store(sum, floats, tiles.result + (row * tiles.stride + column));
    }
  }
}

HWY_INLINE void prefetch_row(Source row) {
  for (int64_t column = 0; column < tile_columns; column += row.is_bf16() ? 2 * lanes : lanes) {
    hwy::Prefetch((row + column).as<std::byte>());
  }
}

/// A whole tile is always computed: beyond the last row, that row again.
template <bool is_bf16>
void multiply(const TileRow& given) {
  const TileRow tiles = given;
  int64_t row_offsets[tile_rows];
  for (int64_t row = 0; row < tile_rows; ++row) {
    row_offsets[row] = std::min(row, tiles.rows - 1) * tiles.depth;
  }
  const Word* b = tiles.panels;
  const Word* next_rows = tiles.a + tile_rows * tiles.depth;
  for (int64_t column = 0; column < tiles.columns; column += tile_columns) {
    for (int64_t row = 0; row < tiles.rows; ++row) {
      prefetch_row(tiles.result + (row * tiles.stride + column));
      if (tiles.addend) {
        prefetch_row(tiles.addend + (row * tiles.stride + column));
      }
    }
    Sums sums;
    HWY_UNROLL(24)
    for (int64_t index = 0; index < tile_rows * tile_vectors; ++index) {
      sums[index / tile_vectors][index % tile_vectors] = hn::Zero(Words());
    }
    HWY_UNROLL(1)
    for (int64_t step = 0; step < tiles.depth; ++step) {
      // Into the second-level cache.
      __builtin_prefetch(next_rows + step * tile_rows, 0, 2);
      HWY_UNROLL(6)
      for (int64_t row = 0; row < tile_rows; ++row) {
        const Vector factor = hn::Set(Words(), tiles.a[row_offsets[row] + step]);
        HWY_UNROLL(4)
        for (int64_t vector = 0; vector < tile_vectors; ++vector) {
          sums[row][vector] =
              multiply_add<is_bf16>(factor, hn::Load(Words(), b + vector * lanes), sums[row][vector]);
        }
      }
      b += tile_columns;
    }
    finish_tile(tiles, column, sums);
  }
}

const TileLoops* select_tile_loops() {
  static constexpr TileLoops loops{pack, pack_transposed, multiply<false>, multiply<true>};
  return &loops;
}

#else

const TileLoops* select_tile_loops() {
  return nullptr;
}

#endif

}  // namespace
}  // namespace sidelight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sidelight::cpu {

HWY_EXPORT(select_tile_loops);

const TileLoops* tile_loops() {
  return HWY_DYNAMIC_DISPATCH(select_tile_loops)();
}

}  // namespace sidelight::cpu
#endif
