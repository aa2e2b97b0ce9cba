#include "cpu/conv/pointwise.hpp"

#include <algorithm>

#include "cpu/conv/winograd/layout.hpp"
#include "cpu/panel_product.hpp"
#include "cpu/split.hpp"

namespace sidelight::cpu {
namespace {

using winograd::divide_up;
using winograd::padded_stride;
using Floats = std::span<const float>;

/// Neighbouring pixels of one batch.
struct Block {
  int64_t batch;
  int64_t first;
  int64_t pixels;
};

/// The pixels of all batches, shared among threads and cut into blocks.
class Blocks {
 public:
  Blocks(const ConvShape& shape, int64_t block_pixels)
      : split(shape.batches * shape.batch * shape.height * shape.width,
              shape.in_channels * shape.out_channels),
        batch_pixels_(shape.batch * shape.height * shape.width),
        block_pixels_(block_pixels) {}

  const Split split;

  /// Calls `work(part, block, next block)`. After a part's last block comes one without pixels.
  template <typename Work>
  void for_each(const Work& work) const {
    split.run([&](Part part) {
      for (int64_t pixel = part.begin; pixel < part.end;) {
        const Block block = block_at(pixel, part.end);
        pixel += block.pixels;
        work(part, block, pixel < part.end ? block_at(pixel, part.end) : Block{});
      }
    });
  }

 private:
  Block block_at(int64_t pixel, int64_t end) const {
    const int64_t first = pixel % batch_pixels_;
    return {pixel / batch_pixels_, first, std::min({block_pixels_, batch_pixels_ - first, end - pixel})};
  }

  int64_t batch_pixels_;
  int64_t block_pixels_;
};

/// The weights as [panel of columns, row, column in the panel]. Either their inputs or their outputs are the
/// rows.
struct Panels {
  int64_t rows;
  int64_t columns;
  int64_t width;
  /// In the plain weights.
  int64_t row_stride;
  int64_t column_stride;

  Panels(const ConvShape& shape, bool rows_are_inputs, int64_t panel_width)
      : rows(rows_are_inputs ? shape.in_channels : shape.out_channels),
        columns(rows_are_inputs ? shape.out_channels : shape.in_channels),
        width(panel_width),
        row_stride(rows_are_inputs ? 1 : shape.in_channels),
        column_stride(rows_are_inputs ? shape.in_channels : 1) {}

  int64_t count() const { return divide_up(columns, width); }
  int64_t columns_in(int64_t panel) const { return std::min(width, columns - panel * width); }
  int64_t offset(int64_t panel) const { return panel * rows * width; }
  int64_t floats() const { return offset(count()); }

  /// The panel to fetch while this one is multiplied. Small weights stay in the cache anyway.
  Floats after(const float* panels, int64_t panel) const {
    constexpr int64_t cached_floats = 65536;
    return floats() <= cached_floats ? Floats() : Floats(panels + offset((panel + 1) % count()), offset(1));
  }

  /// One panel's share of a block of a map.
  Floats share_of(const float* map, int64_t channels, Block block, int64_t panel) const {
    const size_t length = block.pixels * channels / count();
    return {map + block.first * channels + panel * length, length};
  }

  /// Calls `visit(offset in the panels, offset in the plain weights)` for each weight, in squares that span
  /// few cache lines in both.
  template <typename Visit>
  void for_each_weight(const Visit& visit) const {
    const int64_t side = std::min(width, winograd::line_floats);
    Split(rows / side * (columns / side), side * side).for_each([&](int64_t square) {
      const int64_t top = square % (rows / side) * side;
      const int64_t left = square / (rows / side) * side;
      const int64_t start = offset(left / width) + left % width;
      for (int64_t row = top; row < top + side; ++row) {
        for (int64_t column = 0; column < side; ++column) {
          visit(start + row * width + column, row * row_stride + (left + column) * column_stride);
        }
      }
    });
  }
};

/// The forward pass or the input gradient.
Kernel apply_weights(const ConvShape& shape, ConvPass pass) {
  const PanelMultiplier multiplier = panel_multiplier();
  const Panels panels(shape, pass == ConvPass::forward, multiplier.panel_width);
  const Blocks blocks(shape, 16 * PanelMultiplier::rows_at_once);

  const auto run = [=](const Arguments& arguments) {
    auto* weights = static_cast<float*>(arguments.workspace);
    const float* plain = arguments.input(arguments.inputs.size() - 1);
    panels.for_each_weight([=](int64_t packed, int64_t at) { weights[packed] = plain[at]; });
    blocks.for_each([&](Part /*part*/, Block block, Block next) {
      for (int64_t panel = 0; panel < panels.count(); ++panel) {
        multiplier.multiply(
            {.rows = block.pixels,
             .depth = panels.rows,
             .columns = panels.columns_in(panel),
             .a = arguments.input(block.batch) + block.first * panels.rows,
             .a_row_stride = panels.rows,
             .a_depth_stride = 1,
             .b = weights + panels.offset(panel),
             .b_stride = panels.width,
             .c = arguments.output(block.batch) + block.first * panels.columns + panel * panels.width,
             .c_stride = panels.columns,
             .upcoming = {panels.after(weights, panel),
                          panels.share_of(arguments.input(next.batch), panels.rows, next, panel),
                          panels.share_of(arguments.output(next.batch), panels.columns, next, panel)}});
      }
    });
  };
  return {run, panels.floats() * sizeof(float)};
}

/// Each thread adds into its own copy of the weights. The narrower map gives the rows, since each panel reads
/// all of it. Blocks are copied to an odd stride, because a power of two would crowd them into few cache
/// sets.
Kernel weight_gradient(const ConvShape& shape) {
  constexpr int64_t block_pixels = 192;
  const PanelMultiplier multiplier = panel_multiplier();
  const bool rows_are_inputs = shape.in_channels < shape.out_channels;
  const Panels panels(shape, rows_are_inputs, multiplier.panel_width);
  const Blocks blocks(shape, block_pixels);
  const int64_t stride = padded_stride(panels.rows);
  const int64_t part_floats = panels.floats() + block_pixels * (stride + panels.width);

  const auto run = [=](const Arguments& arguments) {
    const auto narrow_map = [&](Block block) {
      return arguments.input(2 * block.batch + (rows_are_inputs ? 1 : 0));
    };
    const auto wide_map = [&](Block block) {
      return arguments.input(2 * block.batch + (rows_are_inputs ? 0 : 1));
    };
    auto* workspace = static_cast<float*>(arguments.workspace);
    blocks.for_each([&](Part part, Block block, Block next) {
      float* sums = workspace + part.index * part_floats;
      float* narrow = sums + panels.floats();
      float* wide = narrow + block_pixels * stride;
      const bool is_first =
          block.batch * shape.batch * shape.height * shape.width + block.first == part.begin;
      for (int64_t pixel = 0; pixel < block.pixels; ++pixel) {
        std::copy_n(narrow_map(block) + (block.first + pixel) * panels.rows, panels.rows,
                    narrow + pixel * stride);
      }
      for (int64_t panel = 0; panel < panels.count(); ++panel) {
        for (int64_t pixel = 0; pixel < block.pixels; ++pixel) {
          std::copy_n(wide_map(block) + (block.first + pixel) * panels.columns + panel * panels.width,
                      panels.columns_in(panel), wide + pixel * panels.width);
        }
        multiplier.multiply({.rows = panels.rows,
                             .depth = block.pixels,
                             .columns = panels.columns_in(panel),
                             .a = narrow,
                             .a_row_stride = 1,
                             .a_depth_stride = stride,
                             .b = wide,
                             .b_stride = panels.width,
                             .c = sums + panels.offset(panel),
                             .c_stride = panels.width,
                             .accumulate = !is_first,
                             .upcoming = {panels.after(sums, panel),
                                          panels.share_of(wide_map(next), panels.columns, next, panel),
                                          panels.share_of(narrow_map(next), panels.rows, next, panel)}});
      }
    });
    panels.for_each_weight([&, result = arguments.output(0)](int64_t packed, int64_t at) {
      float total = 0;
      for (int part = 0; part < blocks.split.parts(); ++part) {
        total += workspace[part * part_floats + packed];
      }
      result[at] = total;
    });
  };
  return {run, blocks.split.parts() * part_floats * sizeof(float)};
}

}  // namespace

bool pointwise_supports(const ConvShape& shape) {
  return shape.kernel_height == 1 && shape.kernel_width == 1 && shape.stride == 1 && shape.padding == 0 &&
         shape.groups == 1 && shape.dtype == DType::f32 &&
         shape.in_channels % PanelMultiplier::column_multiple == 0 &&
         shape.out_channels % PanelMultiplier::column_multiple == 0;
}

bool pointwise_pays(const ConvShape& shape, ConvPass pass) {
  constexpr int64_t least_pixels_a_thread = 384;
  constexpr size_t most_workspace = size_t{64} << 20;
  return pointwise_supports(shape) &&
         shape.batches * shape.batch * shape.height * shape.width >=
             least_pixels_a_thread * omp_get_max_threads() &&
         pointwise_conv(shape, pass).workspace_bytes <= most_workspace;
}

Kernel pointwise_conv(const ConvShape& shape, ConvPass pass) {
  return pass == ConvPass::grad_weight ? weight_gradient(shape) : apply_weights(shape, pass);
}

}  // namespace sidelight::cpu
