// The loops around a blocked product's multiplications.
#pragma once

#include <cstdint>

#include "cpu/panel_product.hpp"

namespace sidelight::cpu {

constexpr int64_t panel_rows = PanelMultiplier::rows_at_once;
constexpr int64_t panel_columns = PanelMultiplier::column_multiple;

/// Part of an operand, to be copied into panels that are each [depth, panel_rows or panel_columns].
struct Block {
  const float* from;
  int64_t stride;
  int64_t depth;
  /// Rows of a, or columns of b.
  int64_t breadth;
  float* panels;
};

struct BlockLoops {
  /// From matrices with a row for each depth.
  void (*pack_rows)(Block);
  void (*pack_columns)(Block);
  /// From a matrix with a column for each depth.
  void (*pack_transposed_columns)(Block);
  void (*add)(const float* terms, int64_t count, float* sums);
};

/// Null unless AVX2 is the best that the processor has.
const BlockLoops* block_loops();

}  // namespace sidelight::cpu
