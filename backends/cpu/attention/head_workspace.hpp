#pragma once

#include <algorithm>
#include <utility>

#include "cpu/attention/row_loops.hpp"
#include "cpu/attention/score_loops.hpp"
#include "cpu/panel_product.hpp"

namespace sidelight::cpu {

inline int64_t padded(int64_t columns) {
  constexpr int64_t multiple = PanelMultiplier::column_multiple;
  return (columns + multiple - 1) / multiple * multiple;
}

/// Moves a head's rows into and out of one thread's workspace, and multiplies them there. The products also
/// work on the padding of rows and tiles, but no result depends on it.
class HeadWorkspace {
 public:
  HeadWorkspace(int64_t head_size, float* memory)
      : size_(head_size), stride_(padded(size_)), next_(memory), multiplier_(panel_multiplier()) {}

  Rows<float*> take_rows(int64_t rows) { return {take(rows * stride_), stride_}; }
  float* take(int64_t floats) { return std::exchange(next_, next_ + floats); }

  void pack(Rows<Source> from, int64_t rows, Rows<float*> to) const {
    copy_scaled(from, {rows, size_}, 1, to.as<Target>());
  }

  /// From packed rows. Leaves a [head size, padded rows] matrix.
  void pack_transposed(Rows<float*> from, int64_t rows, float factor, float* to) const {
    transpose_scaled(from, {rows, size_}, factor, {to, padded(rows)});
  }

  void unpack(Rows<float*> from, int64_t rows, float factor, Rows<Target> to) const {
    copy_scaled(from.as<Source>(), {rows, size_}, factor, to);
  }

  /// Fills the tile with the dot products of a row a key and a transposed row a query.
  void dot_products(Rows<float*> by_key, const float* transposed, ScoreTile tile) const {
    multiply({.rows = tile.keys,
              .depth = size_,
              .columns = tile.columns,
              .a = by_key.data,
              .a_row_stride = stride_,
              .a_depth_stride = 1,
              .b = transposed,
              .b_stride = tile.columns,
              .c = tile.scores,
              .c_stride = tile.columns});
  }

  /// For each query, the sum of the keys' rows, weighted by the tile.
  void sum_over_keys(ScoreTile tile, int64_t queries, Rows<float*> by_key, Rows<float*> sums,
                     bool accumulate) const {
    multiply({.rows = queries,
              .depth = tile.keys,
              .columns = stride_,
              .a = tile.scores,
              .a_row_stride = 1,
              .a_depth_stride = tile.columns,
              .b = by_key.data,
              .b_stride = stride_,
              .c = sums.data,
              .c_stride = stride_,
              .accumulate = accumulate});
  }

  /// For each key, the sum of the queries' rows, weighted by the tile.
  void sum_over_queries(ScoreTile tile, int64_t queries, Rows<float*> by_query, Rows<float*> sums,
                        bool accumulate) const {
    multiply({.rows = tile.keys,
              .depth = queries,
              .columns = stride_,
              .a = tile.scores,
              .a_row_stride = tile.columns,
              .a_depth_stride = 1,
              .b = by_query.data,
              .b_stride = stride_,
              .c = sums.data,
              .c_stride = stride_,
              .accumulate = accumulate});
  }

 private:
  void multiply(const PanelProduct& whole) const {
    for (int64_t column = 0; column < whole.columns; column += multiplier_.panel_width) {
      PanelProduct panel = whole;
      panel.columns = std::min(multiplier_.panel_width, whole.columns - column);
      panel.b += column;
      panel.c += column;
      multiplier_.multiply(panel);
    }
  }

  int64_t size_;
  int64_t stride_;
  float* next_;
  PanelMultiplier multiplier_;
};

}  // namespace sidelight::cpu
