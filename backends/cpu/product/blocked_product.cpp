// A thread takes a piece of the result. It packs a block of b, which stays in its second-level cache, and
// multiplies a few rows of a by it at a time. Every sum runs through the depth in the same steps, so the
// results do not depend on the threads.
#include "cpu/product/blocked_product.hpp"

#include <omp.h>

#include <algorithm>

#include "cpu/parts.hpp"
#include "cpu/product/block_loops.hpp"

namespace sidelight::cpu {
namespace {

constexpr int64_t most_depth = 384;
/// 192 KiB, of a cache of 256 KiB or more.
constexpr int64_t most_block_floats = int64_t{48} * 1024;
constexpr int64_t most_piece_rows = 768;
constexpr int64_t most_piece_columns = 768;

struct Range {
  int64_t first;
  int64_t count;
};

/// What is left of `whole` from `first` on, up to `most`.
Range range_from(int64_t first, int64_t most, Range whole) {
  return {first, std::min(most, whole.first + whole.count - first)};
}

class BlockedProduct {
 public:
  BlockedProduct(const OpCall& call, const BlockLoops& loops)
      : loops_(loops),
        is_a_transposed_(call.flag("transpose_a")),
        is_b_transposed_(call.flag("transpose_b")),
        rows_(call.inputs[0].shape[is_a_transposed_ ? 1 : 0]),
        depth_(call.inputs[0].shape[is_a_transposed_ ? 0 : 1]),
        columns_(call.outputs[0].shape.back()),
        block_depth_(part_size(depth_, divide_up(depth_, most_depth), 8)) {
    choose_pieces();
    const int64_t widest_block = most_block_floats / block_depth_ / panel_columns * panel_columns;
    block_columns_ = part_size(piece_columns_, divide_up(piece_columns_, widest_block), panel_columns);
    for (size_t input = 2; input < call.inputs.size(); ++input) {
      (call.inputs[input].rank() == 1 ? bias_ : addend_) = input;
    }
  }

  size_t workspace_bytes() const { return threads_ * bytes_a_thread(); }

  void operator()(const Arguments& arguments) const {
    const int64_t row_pieces = divide_up(rows_, piece_rows_);
    const int64_t pieces = row_pieces * divide_up(columns_, piece_columns_);
#pragma omp parallel for schedule(dynamic) num_threads(threads_)
    for (int64_t piece = 0; piece < pieces; ++piece) {
      void* memory = static_cast<std::byte*>(arguments.workspace) + omp_get_thread_num() * bytes_a_thread();
      compute_piece(arguments, range_from(piece % row_pieces * piece_rows_, piece_rows_, {0, rows_}),
                    range_from(piece / row_pieces * piece_columns_, piece_columns_, {0, columns_}),
                    static_cast<float*>(memory));
    }
  }

  /// For each step through the depth, the panels of all columns.
  Packing packing() const {
    const auto pack_all = [*this](const Arguments& arguments, void* packed) {
#pragma omp parallel for num_threads(threads_)
      for (int64_t step = 0; step < depth_; step += block_depth_) {
        pack_b(arguments.input(1), range_from(step, block_depth_, {0, depth_}), {0, columns_},
               static_cast<float*>(packed) + step * columns_);
      }
    };
    return {.input = 1, .bytes = depth_ * columns_ * sizeof(float), .run = pack_all};
  }

 private:
  /// Large pieces pack least, but each thread should get equally many.
  void choose_pieces() {
    int64_t row_pieces = divide_up(rows_, most_piece_rows);
    int64_t column_pieces = divide_up(columns_, most_piece_columns);
    const auto is_uneven = [&] { return row_pieces * column_pieces % threads_ != 0; };
    while (is_uneven() && row_pieces * column_pieces < 8 * int64_t{threads_}) {
      ++(rows_ / row_pieces > columns_ / column_pieces ? row_pieces : column_pieces);
    }
    piece_rows_ = part_size(rows_, row_pieces, panel_rows);
    piece_columns_ = part_size(columns_, column_pieces, panel_columns);
  }

  size_t bytes_a_thread() const {
    return align_bytes((block_columns_ + (is_a_transposed_ ? piece_rows_ : 0)) * block_depth_ *
                       sizeof(float));
  }

  void compute_piece(const Arguments& arguments, Range rows, Range piece_columns, float* memory) const {
    float* a_panels = memory + block_columns_ * block_depth_;
    for (int64_t step = 0; step < depth_; step += block_depth_) {
      const Range depth = range_from(step, block_depth_, {0, depth_});
      if (is_a_transposed_) {
        loops_.pack_rows(
            {arguments.input(0) + step * rows_ + rows.first, rows_, depth.count, rows.count, a_panels});
      }
      for (int64_t done = 0; done < piece_columns.count; done += block_columns_) {
        const Range columns = range_from(piece_columns.first + done, block_columns_, piece_columns);
        const float* b_panels = memory;
        if (arguments.packed == nullptr) {
          pack_b(arguments.input(1), depth, columns, memory);
        } else {
          b_panels =
              static_cast<const float*>(arguments.packed) + step * columns_ + columns.first * depth.count;
        }
        for (int64_t row = 0; row < rows.count; row += panel_rows) {
          const float* a = is_a_transposed_ ? a_panels + row * depth.count
                                            : arguments.input(0) + (rows.first + row) * depth_ + step;
          compute_strip(arguments, a, b_panels, range_from(rows.first + row, panel_rows, rows), depth,
                        columns);
        }
      }
    }
  }

  void pack_b(const float* b, Range depth, Range columns, float* panels) const {
    if (is_b_transposed_) {
      loops_.pack_transposed_columns(
          {b + columns.first * depth_ + depth.first, depth_, depth.count, columns.count, panels});
    } else {
      loops_.pack_columns(
          {b + depth.first * columns_ + columns.first, columns_, depth.count, columns.count, panels});
    }
  }

  void compute_strip(const Arguments& arguments, const float* a, const float* b_panels, Range rows,
                     Range depth, Range columns) const {
    const int64_t corner = rows.first * columns_ + columns.first;
    PanelProduct tile{.rows = rows.count,
                      .depth = depth.count,
                      .columns = panel_columns,
                      .a = a,
                      .a_row_stride = is_a_transposed_ ? 1 : depth_,
                      .a_depth_stride = is_a_transposed_ ? panel_rows : 1,
                      .b_stride = panel_columns,
                      .c_stride = columns_,
                      .accumulate = depth.first > 0};
    for (int64_t column = 0; column < columns.count; column += panel_columns) {
      tile.b = b_panels + column * depth.count;
      tile.c = arguments.output(0) + corner + column;
      multiply_(tile);
    }
    const bool is_summed = depth.first + depth.count == depth_;
    for (int64_t row = 0; row < rows.count && is_summed; ++row) {
      float* sums = arguments.output(0) + corner + row * columns_;
      if (bias_) {
        loops_.add(arguments.input(*bias_) + columns.first, columns.count, sums);
      }
      if (addend_) {
        loops_.add(arguments.input(*addend_) + corner + row * columns_, columns.count, sums);
      }
    }
  }

  BlockLoops loops_;
  void (*multiply_)(const PanelProduct&) = panel_multiplier().multiply;
  int threads_ = omp_get_max_threads();
  bool is_a_transposed_;
  bool is_b_transposed_;
  int64_t rows_;
  int64_t depth_;
  int64_t columns_;
  int64_t block_depth_;
  int64_t block_columns_ = 0;
  int64_t piece_rows_ = 0;
  int64_t piece_columns_ = 0;
  /// Which inputs these are.
  std::optional<size_t> bias_;
  std::optional<size_t> addend_;
};

bool suits_blocks(const OpCall& call) {
  // With fewer rows, columns or steps, packing and storing take too large a share of the time.
  constexpr int64_t least_size = 320;
  const int64_t columns = call.outputs[0].shape.back();
  const TensorType& a = call.inputs[0];
  const auto is_f32 = [](const TensorType& type) { return type.dtype == DType::f32; };
  return std::ranges::all_of(call.inputs, is_f32) && is_f32(call.outputs[0]) && a.rank() == 2 &&
         std::ranges::min(a.shape) >= least_size && columns >= least_size && columns % panel_columns == 0;
}

}  // namespace

std::optional<Kernel> blocked_product(const OpCall& call) {
  const BlockLoops* loops = block_loops();
  if (loops == nullptr || !suits_blocks(call)) {
    return std::nullopt;
  }
  const BlockedProduct product(call, *loops);
  return Kernel{.run = product, .workspace_bytes = product.workspace_bytes(), .packing = product.packing()};
}

}  // namespace sidelight::cpu
