// A block of rows stays in a thread's second-level cache while panels of the weights pass by, and the next
// panel and the next block are fetched meanwhile. A sum takes the same steps whichever thread makes it.
#include <omp.h>

#include <functional>
#include <numeric>
#include <utility>

#include "cpu/product/operand_copies.hpp"
#include "cpu/product/packed_weights.hpp"
#include "cpu/product/product.hpp"
#include "cpu/product/windows.hpp"

namespace sidelight::cpu {
namespace {

/// A thread's piece has at least this many rows, unless it is the thread's only one.
constexpr int64_t least_piece_rows = 768;
/// Up to this many rows are one block. More are cut into the usual blocks.
constexpr int64_t few_rows = 400;
constexpr int64_t usual_block_rows = 16 * PanelMultiplier::rows_at_once;
/// A shorter block of the depth would spend its time on loading and storing its sums.
constexpr int64_t least_block_steps = 128;
constexpr int64_t most_block_steps = 512;

/// A pointwise input gradient is a forward pass whose weights are stored transposed.
ConvShape as_forward(ConvShape shape, ConvPass pass) {
  if (pass == ConvPass::grad_input) {
    std::swap(shape.in_channels, shape.out_channels);
  }
  return shape;
}

/// Packed weights are [panel, step, column in the panel].
class WeightApplication {
 public:
  WeightApplication(const ConvShape& shape, ConvPass pass)
      : shape_(as_forward(shape, pass)), are_weights_transposed_(pass == ConvPass::grad_input) {
    divide_among_threads();
    const int64_t piece_rows = divide_up(windows_.rows(), row_pieces_);
    const int64_t most_rows = has_few_rows() ? piece_rows : usual_block_rows;
    block_rows_ = part_size(piece_rows, divide_up(piece_rows, most_rows), PanelMultiplier::rows_at_once);
    const int64_t most_steps =
        std::clamp<int64_t>(multiplier_.cached_words() / block_rows_, least_block_steps, most_block_steps);
    block_steps_ = std::min(steps_, part_size(steps_, divide_up(steps_, most_steps), 16));
  }

  /// Then all rows are one block, so each panel is needed once, and is best packed just before its use.
  bool has_few_rows() const { return shape_.batches == 1 && windows_.rows() <= few_rows; }
  size_t packed_bytes() const { return align_bytes(panels_ * steps_ * width_ * sizeof(Word)); }
  size_t workspace_bytes() const { return scratch_offset() + threads_ * scratch_bytes(); }

  void pack(const Arguments& arguments, void* packed) const {
#pragma omp parallel for collapse(2) schedule(static) num_threads(threads_)
    for (int64_t panel = 0; panel < panels_; ++panel) {
      for (int64_t step = 0; step < steps_; step += block_steps_) {
        pack_panel(arguments, panel, steps_from(step), static_cast<Word*>(packed) + offset_of(panel, step));
      }
    }
  }

  /// Without packed weights, it packs as it goes.
  void multiply(const Arguments& arguments, const void* packed) const {
#pragma omp parallel for schedule(dynamic) num_threads(threads_) if (row_pieces_ * column_pieces_ > 1)
    for (int64_t piece = 0; piece < row_pieces_ * column_pieces_; ++piece) {
      const Range rows = Range{0, windows_.rows()}.part(piece / column_pieces_, row_pieces_);
      const Range panels = Range{0, panels_}.part(piece % column_pieces_, column_pieces_);
      for (int64_t row = rows.first; row < rows.end();) {
        const RowBlock block = windows_.first_of(rows.from(row, rows.count), block_rows_);
        row += block.rows.count;
        const RowBlock next = windows_.first_of(rows.from(row, rows.count), block_rows_);
        for (int64_t step = 0; step < steps_; step += block_steps_) {
          multiply_block(arguments, static_cast<const Word*>(packed),
                         {block, next, steps_from(step), panels});
        }
      }
    }
  }

 private:
  struct Task {
    RowBlock block;
    /// It has no rows after a piece's last block.
    RowBlock next;
    Range steps;
    Range panels;
  };

  /// A thread's own memory.
  struct Scratch {
    Word* windows;
    Word* panel;
    /// Some weights in the order and the type of a window.
    Word* staged;
    float* sums;
  };

  /// Threads share the smaller operand. Several pieces each let them make up for one that is held up.
  void divide_among_threads() {
    const int64_t rows = windows_.rows();
    constexpr int64_t least_products = 1 << 18;
    const int64_t threads = std::clamp<int64_t>(rows * steps_ * columns_ / least_products, 1, threads_);
    if (rows < columns_) {
      column_pieces_ = panels_ >= 8 * threads ? threads : std::gcd(panels_, threads);
    }
    row_pieces_ = threads / column_pieces_;
    row_pieces_ =
        std::min(rows, row_pieces_ * std::clamp<int64_t>(rows / row_pieces_ / least_piece_rows, 1, 8));
  }

  Range steps_from(int64_t step) const { return Range{0, steps_}.from(step, block_steps_); }
  Range columns_of(int64_t panel) const { return Range{0, columns_}.from(panel * width_, width_); }
  int64_t offset_of(int64_t panel, int64_t step) const { return (panel * steps_ + step) * width_; }
  Source map_of(const Arguments& arguments, const RowBlock& block) const {
    return {arguments.inputs[block.batch], shape_.dtype};
  }
  Target result_of(const Arguments& arguments, const RowBlock& block) const {
    return {arguments.outputs[block.batch], shape_.result_dtype.value_or(shape_.dtype)};
  }
  bool has_whole_words() const { return windows_.columns() % numbers_ == 0; }
  bool copies_windows() const { return !windows_.is_map() || !has_whole_words(); }
  /// Sums over a part of the depth must not be rounded.
  bool needs_own_sums() const {
    return block_steps_ < steps_ && shape_.result_dtype.value_or(shape_.dtype) == DType::bf16;
  }

  size_t scratch_offset() const { return has_few_rows() ? 0 : packed_bytes(); }
  size_t scratch_bytes() const {
    const int64_t sums = needs_own_sums() ? block_rows_ * columns_ : 0;
    return align_bytes(((2 * width_ + 2 + block_rows_) * padded_steps() + sums) * sizeof(Word));
  }
  int64_t padded_steps() const { return part_size(block_steps_, 1, 16); }
  Scratch scratch_in(const Arguments& arguments) const {
    auto* panel = reinterpret_cast<Word*>(static_cast<std::byte*>(arguments.workspace) + scratch_offset() +
                                          omp_get_thread_num() * scratch_bytes());
    Word* staged = panel + width_ * padded_steps();
    Word* windows = staged + (width_ + 2) * padded_steps();
    return {windows, panel, staged, windows + block_rows_ * padded_steps()};
  }

  void pack_panel(const Arguments& arguments, int64_t panel, Range steps, Word* to) const {
    const Source weights(arguments.inputs[shape_.batches], shape_.weight_dtype);
    const int64_t depth = windows_.columns();
    const Range terms{steps.first * numbers_, steps.count * numbers_};
    const Range columns = columns_of(panel);
    if (are_weights_transposed_) {
      copy_rows_to_steps({weights + (terms.first * columns_ + columns.first), columns_,
                          std::min(terms.count, depth - terms.first), columns.count, to, width_},
                         shape_.dtype);
      return;
    }
    const Source first = weights + columns.first * depth;
    const bool is_in_order = shape_.taps() == 1 && has_whole_words();
    if (is_in_order && shape_.weight_dtype == shape_.dtype) {
      copy_columns_to_steps({first + terms.first, depth, columns.count, terms.count, to, width_});
      return;
    }
    Word* memory = scratch_in(arguments).staged;
    const Target staged(memory, shape_.dtype);
    float* reordered = memory + width_ * padded_steps();
    for (int64_t column = 0; column < columns.count; ++column) {
      const float* filter = first.as<float>() + column * depth;
      if (!is_in_order) {
        windows_.weights_to_row(filter, terms, reordered);
      }
      convert(is_in_order ? filter + terms.first : reordered, terms.count, staged + column * terms.count);
    }
    copy_columns_to_steps({staged, terms.count, columns.count, terms.count, to, width_});
  }

  /// The weights to fetch while that panel is multiplied.
  std::span<const std::byte> weights_after(const Word* packed, const Task& task, int64_t panel) const {
    const bool is_last = panel + 1 == task.panels.end();
    const Range steps = is_last ? steps_from(task.steps.end() % steps_) : task.steps;
    const bool are_cached =
        windows_.rows() > block_rows_ && panels_ * steps_ * width_ <= multiplier_.cached_words();
    if (packed == nullptr || are_cached) {
      return {};
    }
    return std::as_bytes(std::span(packed + offset_of(is_last ? task.panels.first : panel + 1, steps.first),
                                   steps.count * width_));
  }

  void multiply_block(const Arguments& arguments, const Word* packed, const Task& task) const {
    const auto& [block, next, steps, panels] = task;
    const Scratch scratch = scratch_in(arguments);
    const Source map = map_of(arguments, block);
    const int64_t corner = block.rows.first * columns_;
    const Target result = result_of(arguments, block) + corner;
    float* sums = needs_own_sums() ? scratch.sums : result.as<float>();
    const Finish finish = shape_.finish.of(arguments);
    const bool is_last = steps.end() == steps_;
    if (copies_windows()) {
      windows_.copy(map, block.rows, {steps.first * numbers_, steps.count * numbers_}, scratch.windows);
    }

    for (int64_t panel = panels.first; panel < panels.end(); ++panel) {
      const Range columns = columns_of(panel);
      if (packed == nullptr) {
        pack_panel(arguments, panel, steps, scratch.panel);
      }
      const int64_t part = steps.first / block_steps_ * panels.count + panel - panels.first;
      const int64_t parts = divide_up(steps_, block_steps_) * panels.count;
      // Another thread may be writing the other columns.
      const Range next_results = column_pieces_ == 1 ? next.rows : Range{};
      multiplier_.multiply(
          {.rows = block.rows.count,
           .depth = steps.count,
           .columns = columns.count,
           .a = copies_windows() ? scratch.windows : map.as<Word>() + block.rows.first * steps_ + steps.first,
           .a_row_stride = copies_windows() ? steps.count : steps_,
           .a_depth_stride = 1,
           .b = packed != nullptr ? packed + offset_of(panel, steps.first) : scratch.panel,
           .b_stride = width_,
           .c = (is_last ? result : Target(sums)) + columns.first,
           .c_stride = columns_,
           .earlier = steps.first > 0 ? sums + columns.first : nullptr,
           .finish = is_last ? finish.from(corner + columns.first, columns.first) : Finish{},
           .upcoming = {weights_after(packed, task, panel),
                        windows_.memory_of(map_of(arguments, next), next.rows, part, parts),
                        part_of_rows(finish.addend, columns_, next_results, part, parts),
                        part_of_rows(result_of(arguments, next), columns_, next_results, part, parts)}});
    }
  }

  ConvShape shape_;
  bool are_weights_transposed_;
  Windows windows_{shape_};
  PanelMultiplier multiplier_ = panel_multiplier(shape_.dtype);
  int threads_ = omp_get_max_threads();
  int64_t numbers_ = numbers_a_word(shape_.dtype);
  int64_t steps_ = divide_up(windows_.columns(), numbers_);
  int64_t columns_ = shape_.out_channels;
  int64_t width_ = multiplier_.panel_width;
  int64_t panels_ = divide_up(columns_, width_);
  int64_t row_pieces_ = 1;
  int64_t column_pieces_ = 1;
  int64_t block_rows_ = 0;
  int64_t block_steps_ = 0;
};

}  // namespace

Kernel apply_weights_as_product(const ConvShape& shape, ConvPass pass) {
  const WeightApplication product(shape, pass);
  Kernel kernel = with_packed_weights(shape, product.packed_bytes(), product.workspace_bytes(),
                                      std::bind_front(&WeightApplication::pack, product),
                                      std::bind_front(&WeightApplication::multiply, product));
  if (product.has_few_rows()) {
    kernel.run = [product](const Arguments& arguments) { product.multiply(arguments, arguments.packed); };
  }
  return kernel;
}

}  // namespace sidelight::cpu
