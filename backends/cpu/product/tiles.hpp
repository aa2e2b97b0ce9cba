// The AVX-512 loops of a streamed product. They count depth in words of 32 bits, each a float32 or the bf16
// numbers of two neighbouring depths, so that one layout serves both types.
#pragma once

#include "cpu/bf16.hpp"

namespace sidelight::cpu {

using Word = float;

constexpr int64_t tile_rows = 6;
constexpr int64_t tile_columns = 64;

/// A copy of some columns of b into panels, which are each [depth, tile_columns] words.
struct PanelCopy {
  Source from;
  /// Of `from`, in numbers.
  int64_t stride;
  int64_t depth;
  int64_t columns;
  Word* panels;
};

/// Up to `tile_rows` rows of a, which are dense, times all the panels.
struct TileRow {
  int64_t rows;
  int64_t depth;
  int64_t columns;
  const Word* a;
  const Word* panels;
  /// These two may be null.
  const float* bias;
  Source addend;
  Target result;
  /// Of the addend and the result.
  int64_t stride;
};

struct TileLoops {
  /// From a matrix with a row for each depth.
  void (*pack)(const PanelCopy&);
  /// From a matrix with a column for each depth.
  void (*pack_transposed)(const PanelCopy&);
  void (*multiply_f32)(const TileRow&);
  /// Needs AVX512-BF16.
  void (*multiply_bf16)(const TileRow&);
};

/// Null without AVX-512.
const TileLoops* tile_loops();

}  // namespace sidelight::cpu
