#pragma once

#include <algorithm>
#include <utility>

#include "cpu/attention/row_loops.hpp"
#include "cpu/attention/score_loops.hpp"
#include "cpu/parts.hpp"
#include "cpu/product/operand_copies.hpp"

namespace sidelight::cpu {

inline int64_t padded(int64_t columns) {
  return part_size(columns, 1, PanelMultiplier::column_multiple);
}

/// Moves a head's rows into and out of one thread's workspace, and multiplies them there. The products also
/// work on the padding of rows and tiles, but no result depends on it.
class HeadWorkspace {
 public:
  HeadWorkspace(int64_t head_size, DType operands, float* memory)
      : size_(head_size),
        stride_(padded(size_)),
        operands_(operands),
        next_(memory),
        multiplier_(panel_multiplier(operands)) {}

  Rows<float*> take_rows(int64_t rows) { return {take(rows * stride_), stride_}; }
  float* take(int64_t floats) { return std::exchange(next_, next_ + floats); }

  /// For dot products. In bf16 a row fills only half of its room.
  void pack(Rows<Source> from, int64_t rows, Rows<float*> to) const {
    copy_scaled(from, {rows, size_}, 1, {{to.data, operands_}, to.stride * numbers_});
  }

  /// For sums over the rows. In float32 that is the same.
  void pack_steps(Rows<Source> from, int64_t rows, Rows<float*> to) const {
    if (operands_ == DType::f32) {
      pack(from, rows, to);
    } else {
      copy_rows_to_steps({from.data, from.stride, rows, size_, to.data, to.stride}, operands_);
    }
  }

  /// From packed rows. Leaves a [head size, padded rows] matrix.
  void pack_transposed(Rows<float*> from, int64_t rows, float* to) const {
    copy_columns_to_steps(
        {{from.data, operands_}, from.stride * numbers_, padded(rows), stride_, to, padded(rows)});
  }

  void unpack(Rows<float*> from, int64_t rows, float factor, Rows<Target> to) const {
    copy_scaled(from.as<Source>(), {rows, size_}, factor, to);
  }

  /// Fills the tile with the dot products of a row a key and a transposed row a query, times any factors.
  void dot_products(Rows<float*> by_key, const float* transposed, ScoreTile tile,
                    const float* factors = nullptr) const {
    multiply({.rows = tile.keys,
              .depth = size_ / numbers_,
              .columns = tile.columns,
              .a = by_key.data,
              .a_row_stride = stride_,
              .a_depth_stride = 1,
              .b = transposed,
              .b_stride = tile.columns,
              .c = tile.scores,
              .c_stride = tile.columns,
              .finish = {.scale = factors}});
  }

  /// For each query, the sum of the keys' rows, weighted by the tile. In bf16 the tile is overwritten.
  void sum_over_keys(ScoreTile tile, int64_t queries, Rows<float*> by_key, int64_t first_key,
                     Rows<float*> sums) const {
    if (operands_ == DType::bf16) {
      copy_rows_to_steps({tile.scores, tile.columns, tile.keys, tile.columns, tile.scores, tile.columns},
                         operands_);
    }
    multiply({.rows = queries,
              .depth = divide_up(tile.keys, numbers_),
              .columns = stride_,
              .a = tile.scores,
              .a_row_stride = 1,
              .a_depth_stride = tile.columns,
              .b = by_key[first_key / numbers_],
              .b_stride = stride_,
              .c = sums.data,
              .c_stride = stride_,
              .earlier = first_key > 0 ? sums.data : nullptr});
  }

  /// For each key, the sum of the queries' rows, weighted by the tile. Only in float32.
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
              .earlier = accumulate ? sums.data : nullptr});
  }

 private:
  void multiply(const PanelProduct& whole) const {
    for (int64_t column = 0; column < whole.columns; column += multiplier_.panel_width) {
      PanelProduct panel = whole;
      panel.columns = std::min(multiplier_.panel_width, whole.columns - column);
      panel.b += column;
      panel.c = whole.c + column;
      panel.finish = whole.finish.from(column, column);
      panel.earlier = whole.earlier != nullptr ? whole.earlier + column : nullptr;
      multiplier_.multiply(panel);
    }
  }

  int64_t size_;
  int64_t stride_;
  DType operands_;
  int64_t numbers_ = numbers_a_word(operands_);
  float* next_;
  PanelMultiplier multiplier_;
};

}  // namespace sidelight::cpu
