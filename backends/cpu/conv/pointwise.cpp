#include "cpu/conv/pointwise.hpp"

#include <algorithm>
#include <type_traits>

#include "cpu/conv/direct.hpp"
#include "cpu/conv/packed_weights.hpp"
#include "cpu/conv/winograd/layout.hpp"
#include "cpu/panel_product.hpp"
#include "cpu/split.hpp"

namespace sidelight::cpu {
namespace {

using winograd::padded_stride;
using Bytes = std::span<const std::byte>;

/// What one step of a product takes from a map of this type.
template <typename Number>
using Operand = std::conditional_t<std::is_same_v<Number, float>, float, Bf16Pair>;
template <typename Number>
constexpr int64_t numbers_a_step = std::is_same_v<Number, float> ? 1 : 2;

template <typename Number, typename Result>
void multiply(const PanelMultiplier& multiplier, const PanelProductOf<Operand<Number>, Result>& product) {
  if constexpr (std::is_same_v<Number, float>) {
    multiplier.multiply(product);
  } else if constexpr (std::is_same_v<Result, float>) {
    multiplier.multiply_pairs(product);
  } else {
    multiplier.multiply_pairs_to_bf16(product);
  }
}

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

/// The weights as operands, [panel of columns, step along the rows, column in the panel]. Either their inputs
/// or their outputs are the rows.
template <typename Number>
struct Panels {
  static constexpr int64_t step = numbers_a_step<Number>;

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
  int64_t steps() const { return rows / step; }
  int64_t offset(int64_t panel) const { return panel * steps() * width; }
  int64_t operands() const { return offset(count()); }

  /// The panel to fetch while this one is multiplied. Small weights stay in the cache anyway.
  Bytes after(const Operand<Number>* panels, int64_t panel) const {
    constexpr int64_t cached_operands = 65536;
    return std::as_bytes(
        std::span(panels + offset((panel + 1) % count()), operands() <= cached_operands ? 0 : offset(1)));
  }

  /// One panel's share of a block of a map.
  template <typename Element>
  Bytes share_of(const Element* map, int64_t channels, Block block, int64_t panel) const {
    const size_t length = block.pixels * channels / count();
    return std::as_bytes(std::span(map + block.first * channels + panel * length, length));
  }

  /// Calls `visit(offset in the panels, offset in the plain weights)` for each operand, in squares that span
  /// few cache lines in both.
  template <typename Visit>
  void for_each_operand(const Visit& visit) const {
    const int64_t side = std::min(width, winograd::line_floats);
    Split(rows / side * (columns / side), side * side).for_each([&](int64_t square) {
      const int64_t top = square % (rows / side) * side;
      const int64_t left = square / (rows / side) * side;
      const int64_t start = offset(left / width) + left % width;
      for (int64_t row = top; row < top + side; row += step) {
        for (int64_t column = 0; column < side; ++column) {
          visit(start + row / step * width + column, row * row_stride + (left + column) * column_stride);
        }
      }
    });
  }
};

/// The forward pass or the input gradient.
template <typename Number>
Kernel apply_weights(const ConvShape& shape, ConvPass pass) {
  const PanelMultiplier multiplier = panel_multiplier();
  const Panels<Number> panels(shape, pass == ConvPass::forward, multiplier.panel_width);
  const Blocks blocks(shape, 16 * PanelMultiplier::rows_at_once);

  const auto pack = [=](const Arguments& arguments, void* memory) {
    auto* weights = static_cast<Operand<Number>*>(memory);
    const float* plain = arguments.input(arguments.inputs.size() - 1);
    panels.for_each_operand([=](int64_t packed, int64_t at) {
      if constexpr (std::is_same_v<Number, float>) {
        weights[packed] = plain[at];
      } else {
        weights[packed] = {BFloat16(plain[at]), BFloat16(plain[at + panels.row_stride])};
      }
    });
  };
  const auto convolve = [=](const Arguments& arguments, const void* packed) {
    const auto* weights = static_cast<const Operand<Number>*>(packed);
    blocks.for_each([&](Part /*part*/, Block block, Block next) {
      Number* result = arguments.output<Number>(block.batch) + block.first * panels.columns;
      for (int64_t panel = 0; panel < panels.count(); ++panel) {
        multiply<Number, Number>(
            multiplier,
            {.rows = block.pixels,
             .depth = panels.steps(),
             .columns = panels.columns_in(panel),
             .a = arguments.input<Operand<Number>>(block.batch) + block.first * panels.steps(),
             .a_row_stride = panels.steps(),
             .a_depth_stride = 1,
             .b = weights + panels.offset(panel),
             .b_stride = panels.width,
             .c = result + panel * panels.width,
             .c_stride = panels.columns,
             .upcoming = {
                 panels.after(weights, panel),
                 panels.share_of(arguments.input<Number>(next.batch), panels.rows, next, panel),
                 panels.share_of(arguments.output<Number>(next.batch), panels.columns, next, panel)}});
      }
    });
  };
  const size_t bytes = panels.operands() * sizeof(Operand<Number>);
  return with_packed_weights(shape, bytes, bytes, pack, convolve);
}

/// Some channels of a block of pixels.
template <typename Number>
struct Columns {
  const Number* first;
  int64_t pixel_stride;
  int64_t pixels;
  int64_t count;
};

void copy_steps(Columns<float> from, float* to, int64_t stride) {
  for (int64_t pixel = 0; pixel < from.pixels; ++pixel) {
    std::copy_n(from.first + pixel * from.pixel_stride, from.count, to + pixel * stride);
  }
}

/// Pairs each pixel with the next, and a last odd one with zeros.
void copy_steps(Columns<BFloat16> from, Bf16Pair* to, int64_t stride) {
  for (int64_t pixel = 0; pixel < from.pixels; pixel += 2, to += stride) {
    const BFloat16* even = from.first + pixel * from.pixel_stride;
    if (pixel + 1 == from.pixels) {
      std::transform(even, even + from.count, to, [](BFloat16 value) { return Bf16Pair{value, {}}; });
      return;
    }
    // As plain integers, which the compiler makes vectors of.
    const auto* bits = reinterpret_cast<const uint16_t*>(even);
    auto* pairs = reinterpret_cast<uint16_t*>(to);
#pragma omp simd
    for (int64_t channel = 0; channel < from.count; ++channel) {
      pairs[2 * channel] = bits[channel];
      pairs[2 * channel + 1] = bits[from.pixel_stride + channel];
    }
  }
}

/// Each thread adds into its own copy of the weights. The narrower map gives the rows, since each panel reads
/// all of it. Blocks are copied, because a stride of a power of two would crowd them into few cache sets.
template <typename Number>
Kernel weight_gradient(const ConvShape& shape) {
  constexpr int64_t block_steps = 192;
  const PanelMultiplier multiplier = panel_multiplier();
  const bool rows_are_inputs = shape.in_channels < shape.out_channels;
  const Panels<float> panels(shape, rows_are_inputs, multiplier.panel_width);
  const Blocks blocks(shape, block_steps * numbers_a_step<Number>);
  const int64_t stride = padded_stride(panels.rows);
  const int64_t part_floats = panels.operands() + block_steps * (stride + panels.width);

  const auto run = [=](const Arguments& arguments) {
    const auto map_of = [&](Block block, bool is_x) {
      return arguments.input<Number>(2 * block.batch + (is_x ? 1 : 0));
    };
    auto* workspace = static_cast<float*>(arguments.workspace);
    blocks.for_each([&](Part part, Block block, Block next) {
      float* sums = workspace + part.index * part_floats;
      auto* narrow = reinterpret_cast<Operand<Number>*>(sums + panels.operands());
      auto* wide = narrow + block_steps * stride;
      const Number* narrow_map = map_of(block, rows_are_inputs) + block.first * panels.rows;
      const Number* wide_map = map_of(block, !rows_are_inputs) + block.first * panels.columns;
      const bool is_first =
          block.batch * shape.batch * shape.height * shape.width + block.first == part.begin;

      copy_steps({narrow_map, panels.rows, block.pixels, panels.rows}, narrow, stride);
      for (int64_t panel = 0; panel < panels.count(); ++panel) {
        copy_steps({wide_map + panel * panels.width, panels.columns, block.pixels, panels.columns_in(panel)},
                   wide, panels.width);
        multiply<Number, float>(
            multiplier,
            {.rows = panels.rows,
             .depth = divide_up(block.pixels, numbers_a_step<Number>),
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
                          panels.share_of(map_of(next, !rows_are_inputs), panels.columns, next, panel),
                          panels.share_of(map_of(next, rows_are_inputs), panels.rows, next, panel)}});
      }
    });
    panels.for_each_operand([&, result = arguments.output(0)](int64_t packed, int64_t at) {
      float total = 0;
      for (int part = 0; part < blocks.split.parts(); ++part) {
        total += workspace[part * part_floats + packed];
      }
      result[at] = total;
    });
  };
  return {run, blocks.split.parts() * part_floats * sizeof(float)};
}

template <typename Number>
Kernel prepare(const ConvShape& shape, ConvPass pass) {
  return pass == ConvPass::grad_weight ? weight_gradient<Number>(shape) : apply_weights<Number>(shape, pass);
}

}  // namespace

bool pointwise_supports(const ConvShape& shape) {
  return shape.kernel_height == 1 && shape.kernel_width == 1 && shape.stride == 1 && shape.padding == 0 &&
         shape.groups == 1 && shape.in_channels % PanelMultiplier::column_multiple == 0 &&
         shape.out_channels % PanelMultiplier::column_multiple == 0 &&
         (shape.dtype == DType::f32 || panel_multiplier().multiply_pairs != nullptr);
}

bool pointwise_pays(const ConvShape& shape, ConvPass pass) {
  constexpr int64_t least_pixels_a_thread = 384;
  constexpr size_t most_workspace = size_t{64} << 20;
  const int64_t pixels = shape.batches * shape.batch * shape.height * shape.width;
  return pointwise_supports(shape) && (shape.dtype == DType::f32 || bf16_unit() != Bf16Unit::tiles) &&
         pixels >= least_pixels_a_thread * omp_get_max_threads() &&
         pointwise_conv(shape, pass).workspace_bytes <= most_workspace;
}

Kernel pointwise_conv(const ConvShape& shape, ConvPass pass) {
  return shape.dtype == DType::bf16 ? prepare<BFloat16>(shape, pass) : prepare<float>(shape, pass);
}

}  // namespace sidelight::cpu
