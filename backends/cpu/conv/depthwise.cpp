// Channels are taken a vector at a time. A vector's maps are copied out of the image, so that they are dense,
// padded at the sides, and in cache for all taps of the filter.
#include "cpu/conv/depthwise.hpp"

#include "cpu/split.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE __BASE_FILE__
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, 16>;
using Vector = hn::Vec<Floats>;
constexpr int64_t lanes = hn::MaxLanes(Floats());

/// The rows of the gradient and of the input that one row of the filter pairs up. Steps are in floats.
struct RowPairs {
  int64_t rows;
  int64_t columns;
  const float* gradient;
  const float* x;
  int64_t x_row_step;
  int64_t x_column_step;
};

/// Adds to the sums of `count` neighbouring taps, at most `taps` of which are in registers at once.
template <int taps>
void add_to_taps(RowPairs pairs, int64_t count, float* sums) {
  const Floats floats;
  for (; count >= taps; count -= taps) {
    Vector totals[taps];
    HWY_UNROLL(7)
    for (int tap = 0; tap < taps; ++tap) {
      totals[tap] = hn::Zero(floats);
    }
    for (int64_t row = 0; row < pairs.rows; ++row) {
      for (int64_t column = 0; column < pairs.columns; ++column) {
        const Vector gradient = hn::Load(floats, pairs.gradient + (row * pairs.columns + column) * lanes);
        const float* x = pairs.x + row * pairs.x_row_step + column * pairs.x_column_step;
        HWY_UNROLL(7)
        for (int tap = 0; tap < taps; ++tap) {
          totals[tap] = hn::MulAdd(gradient, hn::Load(floats, x + tap * lanes), totals[tap]);
        }
      }
    }
    HWY_UNROLL(7)
    for (int tap = 0; tap < taps; ++tap) {
      hn::Store(hn::Add(totals[tap], hn::Load(floats, sums + tap * lanes)), floats, sums + tap * lanes);
    }
    pairs.x += taps * lanes;
    sums += taps * lanes;
  }
  if constexpr (taps > 1) {
    if (count > 0) {
      add_to_taps<taps - 2>(pairs, count, sums);
    }
  }
}

/// Copies up to a vector of channels from each pixel.
HWY_INLINE void copy_pixels(const float* from, int64_t pixels, int64_t channels, int64_t wanted, float* to) {
  const Floats floats;
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    const float* source = from + pixel * channels;
    const Vector vector = wanted >= lanes ? hn::LoadU(floats, source) : hn::LoadN(floats, source, wanted);
    hn::Store(vector, floats, to + pixel * lanes);
  }
}

class WeightGradient {
 public:
  explicit WeightGradient(const ConvShape& shape) : shape_(shape) {}

  size_t workspace_bytes() const { return maps_.parts() * part_floats_ * sizeof(float); }

  void operator()(const Arguments& arguments) const {
    auto* workspace = static_cast<float*>(arguments.workspace);
    maps_.run([&](Part part) { sum_part(arguments, part, workspace + part.index * part_floats_); });
    channels_.for_each([&](int64_t channel) {
      const float* sums = workspace + channel / lanes * taps_ * lanes + channel % lanes;
      for (int64_t tap = 0; tap < taps_; ++tap) {
        float total = 0;
        for (int part = 0; part < maps_.parts(); ++part) {
          total += sums[part * part_floats_ + tap * lanes];
        }
        arguments.output(0)[channel * taps_ + tap] = total;
      }
    });
  }

 private:
  /// A part's memory holds its sums [vector, tap, lane], a padded map of the input and a map of the gradient.
  void sum_part(const Arguments& arguments, Part part, float* sums) const {
    float* x = sums + vectors_ * taps_ * lanes;
    float* gradient = x + shape_.height * padded_width_ * lanes;
    std::fill(sums, gradient, 0.0F);
    const int64_t channels = shape_.groups;
    const int64_t out_pixels = out_height_ * out_width_;
    for (int64_t map = part.begin; map < part.end; ++map) {
      const int64_t image = map / vectors_;
      const int64_t first = map % vectors_ * lanes;
      copy_pixels(arguments.input(0) + image * out_pixels * channels + first, out_pixels, channels,
                  channels - first, gradient);
      for (int64_t row = 0; row < shape_.height; ++row) {
        copy_pixels(arguments.input(1) + (image * shape_.height + row) * shape_.width * channels + first,
                    shape_.width, channels, channels - first,
                    x + (row * padded_width_ + shape_.padding) * lanes);
      }
      add_map(gradient, x, sums + first * taps_);
    }
  }

  void add_map(const float* gradient, const float* x, float* sums) const {
    const int64_t stride = shape_.stride;
    // On a small map, the outer taps only ever see padding.
    const int64_t first_tap = std::max<int64_t>(0, shape_.padding - (out_width_ - 1) * stride);
    const int64_t end_tap = std::min(shape_.kernel_width, shape_.padding + shape_.width);
    for (int64_t filter_row = 0; filter_row < shape_.kernel_height; ++filter_row) {
      const int64_t first_row = out_rows_above(0, filter_row);
      const int64_t end_row = out_rows_above(shape_.height, filter_row);
      if (first_row < end_row) {
        const int64_t x_row = first_row * stride + filter_row - shape_.padding;
        const RowPairs pairs{.rows = end_row - first_row,
                             .columns = out_width_,
                             .gradient = gradient + first_row * out_width_ * lanes,
                             .x = x + (x_row * padded_width_ + first_tap) * lanes,
                             .x_row_step = stride * padded_width_ * lanes,
                             .x_column_step = stride * lanes};
        add_to_taps<7>(pairs, end_tap - first_tap,
                       sums + (filter_row * shape_.kernel_width + first_tap) * lanes);
      }
    }
  }

  /// The number of output rows for which this row of the filter lies above the input's `row`.
  int64_t out_rows_above(int64_t row, int64_t filter_row) const {
    const int64_t distance = std::max<int64_t>(0, row + shape_.padding - filter_row);
    return std::min(out_height_, (distance + shape_.stride - 1) / shape_.stride);
  }

  ConvShape shape_;
  int64_t out_height_ = shape_.out_height();
  int64_t out_width_ = shape_.out_width();
  int64_t padded_width_ = shape_.width + 2 * shape_.padding;
  int64_t taps_ = shape_.kernel_height * shape_.kernel_width;
  int64_t vectors_ = (shape_.groups + lanes - 1) / lanes;
  int64_t part_floats_ =
      (vectors_ * taps_ + shape_.height * padded_width_ + out_height_ * out_width_) * lanes;
  Split maps_ = Split(shape_.batch * vectors_, (out_height_ * out_width_) * taps_);
  Split channels_ = Split(shape_.groups, maps_.parts() * taps_);
};

Kernel prepare_weight_gradient(const ConvShape& shape) {
  const WeightGradient kernel(shape);
  return {kernel, kernel.workspace_bytes()};
}

}  // namespace
}  // namespace sidelight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sidelight::cpu {

HWY_EXPORT(prepare_weight_gradient);

bool is_depthwise(const ConvShape& shape) {
  return shape.groups > 1 && shape.groups == shape.in_channels && shape.groups == shape.out_channels;
}

Kernel depthwise_weight_gradient(const ConvShape& shape) {
  return HWY_DYNAMIC_DISPATCH(prepare_weight_gradient)(shape);
}

}  // namespace sidelight::cpu
#endif
