// The pixels are this product's depth. The narrower of the two maps gives its rows, since each panel reads
// all of it. Blocks of both are copied, because a stride of a power of two would crowd them into few cache
// sets.
#include <omp.h>

#include "cpu/product/operand_copies.hpp"
#include "cpu/product/product.hpp"
#include "cpu/product/windows.hpp"

namespace sidelight::cpu {
namespace {

/// Each share of the pixels adds into its own copy of the sums, which is [panel, row, column in the panel].
class WeightGradient {
 public:
  explicit WeightGradient(const ConvShape& shape) : shape_(shape) {
    // Copies must be written and added up, so they pay only for enough pixels.
    constexpr int64_t most_floats = int64_t{16} << 20;
    const auto is_too_many = [&] {
      return copies_ * copy_floats() > most_floats ||
             windows_.rows() / copies_ < std::max<int64_t>(columns_ / 2, 1);
    };
    while (copies_ > 1 && (threads_ % copies_ != 0 || is_too_many())) {
      --copies_;
    }
  }

  size_t workspace_bytes() const {
    return (copies_ * copy_floats() + threads_ * scratch_floats()) * sizeof(float);
  }

  void operator()(const Arguments& arguments) const {
#pragma omp parallel for schedule(static) num_threads(threads_)
    for (int thread = 0; thread < threads_; ++thread) {
      const int64_t copy = thread % copies_;
      const Range pixels = Range{0, windows_.rows()}.part(copy, copies_);
      const Range panels = Range{0, panels_}.part(thread / copies_, threads_ / copies_);
      for (int64_t pixel = pixels.first; pixel < pixels.end() && panels.count > 0;) {
        const bool is_first = pixel == pixels.first;
        const RowBlock block = windows_.first_of(pixels.from(pixel, pixels.count), block_steps_ * numbers_);
        pixel += block.rows.count;
        const RowBlock next = windows_.first_of(pixels.from(pixel, pixels.count), block_steps_ * numbers_);
        add_block(arguments, {block, next, panels, copy, is_first});
      }
    }
#pragma omp parallel for schedule(static) num_threads(threads_)
    for (int64_t panel = 0; panel < panels_; ++panel) {
      store_panel(arguments, panel);
    }
    if (shape_.taps() > 1) {
      put_in_order(arguments);
    }
  }

 private:
  struct Task {
    RowBlock block;
    RowBlock next;
    Range panels;
    int64_t copy;
    bool is_first;
  };

  int64_t panel_floats() const { return rows_ * width_; }
  int64_t copy_floats() const { return panels_ * panel_floats(); }
  /// A block of the narrow map, one of a panel of the wide map, and the windows of either.
  int64_t scratch_floats() const {
    const int64_t windows = windows_.is_map() ? 0 : std::max(narrow_stride_, width_);
    return block_steps_ * (narrow_stride_ + width_ + windows) + padded_stride(windows_.columns());
  }
  float* sums_in(const Arguments& arguments, int64_t copy, int64_t panel) const {
    return static_cast<float*>(arguments.workspace) + copy * copy_floats() + panel * panel_floats();
  }
  Word* scratch_in(const Arguments& arguments) const {
    return sums_in(arguments, copies_, 0) + omp_get_thread_num() * scratch_floats();
  }
  Range columns_of(int64_t panel) const { return Range{0, columns_}.from(panel * width_, width_); }
  Source map_of(const Arguments& arguments, const RowBlock& block, bool is_x) const {
    return {arguments.inputs[2 * block.batch + (is_x ? 1 : 0)], shape_.dtype};
  }

  void copy_block(const Arguments& arguments, const RowBlock& block, bool is_x, Range columns, Word* to,
                  int64_t stride) const {
    const Source map = map_of(arguments, block, is_x);
    const int64_t channels = is_x ? shape_.in_channels : shape_.out_channels;
    MatrixCopy copy{map + (block.rows.first * channels + columns.first),
                    channels,
                    block.rows.count,
                    columns.count,
                    to,
                    stride};
    if (is_x && !windows_.is_map()) {
      Word* windows = scratch_in(arguments) + block_steps_ * (narrow_stride_ + width_);
      windows_.copy(map, block.rows, columns, windows);
      copy.from = {windows, shape_.dtype};
      copy.stride = columns.count;
    }
    copy_rows_to_steps(copy, shape_.dtype);
  }

  void add_block(const Arguments& arguments, const Task& task) const {
    const auto& [block, next, panels, copy, is_first] = task;
    Word* narrow = scratch_in(arguments);
    Word* wide = narrow + block_steps_ * narrow_stride_;
    copy_block(arguments, block, are_rows_of_x_, {0, rows_}, narrow, narrow_stride_);
    for (int64_t part = 0; part < panels.count; ++part) {
      const int64_t panel = panels.first + part;
      copy_block(arguments, block, !are_rows_of_x_, columns_of(panel), wide, width_);
      float* sums = sums_in(arguments, copy, panel);
      const std::span next_sums(sums_in(arguments, copy, panels.first + (part + 1) % panels.count),
                                copy_floats() > multiplier_.cached_words() ? panel_floats() : 0);
      multiplier_.multiply(
          {.rows = rows_,
           .depth = divide_up(block.rows.count, numbers_),
           .columns = columns_of(panel).count,
           .a = narrow,
           .a_row_stride = 1,
           .a_depth_stride = narrow_stride_,
           .b = wide,
           .b_stride = width_,
           .c = sums,
           .c_stride = width_,
           .earlier = is_first ? nullptr : sums,
           .upcoming = {std::as_bytes(next_sums),
                        windows_.memory_of(map_of(arguments, next, true), next.rows, part, panels.count),
                        part_of_rows(map_of(arguments, next, false), shape_.out_channels, next.rows, part,
                                     panels.count)}});
    }
  }

  /// Leaves each output channel's weights in the order of a window.
  void store_panel(const Arguments& arguments, int64_t panel) const {
    const Range columns = columns_of(panel);
    float* sums = sums_in(arguments, 0, panel);
    for (int64_t copy = 1; copy < copies_; ++copy) {
      finish_rows({.addend = sums_in(arguments, copy, panel)}, sums, rows_, columns.count, width_);
    }
    const int64_t stride = windows_.columns();
    const int64_t corner = columns.first * (are_rows_of_x_ ? stride : 1);
    const MatrixCopy copy{sums, width_, rows_, columns.count, arguments.output(0) + corner, stride};
    are_rows_of_x_ ? copy_columns_to_steps(copy) : copy_rows_to_steps(copy, DType::f32);
    if (!shape_.finish.is_empty()) {
      finish_rows(shape_.finish.of(arguments).from(corner, corner % stride), copy.to,
                  are_rows_of_x_ ? columns.count : rows_, are_rows_of_x_ ? rows_ : columns.count, stride);
    }
  }

  void put_in_order(const Arguments& arguments) const {
#pragma omp parallel for schedule(static) num_threads(threads_)
    for (int64_t channel = 0; channel < shape_.out_channels; ++channel) {
      float* weights = arguments.output(0) + channel * windows_.columns();
      std::copy_n(weights, windows_.columns(), scratch_in(arguments));
      windows_.row_to_weights(scratch_in(arguments), weights);
    }
  }

  ConvShape shape_;
  Windows windows_{shape_};
  PanelMultiplier multiplier_ = panel_multiplier(shape_.dtype);
  int threads_ = omp_get_max_threads();
  int64_t numbers_ = numbers_a_word(shape_.dtype);
  bool are_rows_of_x_ =
      windows_.columns() < shape_.out_channels || windows_.columns() % PanelMultiplier::column_multiple != 0;
  int64_t rows_ = are_rows_of_x_ ? windows_.columns() : shape_.out_channels;
  int64_t columns_ = are_rows_of_x_ ? shape_.out_channels : windows_.columns();
  int64_t width_ = multiplier_.panel_width;
  int64_t panels_ = divide_up(columns_, width_);
  int64_t narrow_stride_ = padded_stride(rows_);
  /// A panel of them stays in the first-level cache.
  int64_t block_steps_ = width_ == PanelMultiplier::max_panel_width ? 128 : 192;
  int64_t copies_ = threads_;
};

}  // namespace

Kernel weight_gradient_as_product(const ConvShape& shape) {
  const WeightGradient gradient(shape);
  return {gradient, gradient.workspace_bytes()};
}

}  // namespace sidelight::cpu
