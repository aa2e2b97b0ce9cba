// Along a row, a vector of outputs is a sum of single inputs times vectors of weights. That takes more
// multiplications than the taps alone, but no gather or transpose, and it separates the channels and flips
// for nothing. Down the columns, an output row is a weighted sum of whole rows.
#include "cpu/augment/resize.hpp"

#include <algorithm>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE __BASE_FILE__
#include <hwy/foreach_target.h>

#include "cpu/augment/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::augment::HWY_NAMESPACE {
namespace {

using common::ResizeAxis;
using common::TapRange;

/// Writes the normalised weights of one output's taps, `spacing` floats apart.
void write_weights(const ResizeAxis& axis, int64_t output, TapRange taps, float* weights, int64_t spacing) {
  const int64_t count = taps.end - taps.first;
  float total = 0;
  for (int64_t tap = 0; tap < count; ++tap) {
    const float weight = common::resize_weight(axis, output, taps.first + tap);
    weights[tap * spacing] = weight;
    total += weight;
  }
  const float scale = 1 / total;
  for (int64_t tap = 0; tap < count; ++tap) {
    weights[tap * spacing] *= scale;
  }
}

/// For each vector of outputs: the inputs that any of its lanes reads, and a vector of weights for each.
void plan_columns(const ResizeAxis& axis, bool flip, int64_t stride, const ResizeScratch& scratch) {
  const auto output_at = [&](int64_t x) { return flip ? axis.outputs - 1 - x : x; };
  float* weights = scratch.column_weights;
  for (int64_t x = 0; x < stride; x += lanes) {
    TapRange& band = scratch.column_taps[x / lanes];
    const int64_t used_lanes = std::min(lanes, axis.outputs - x);
    if (used_lanes <= 0) {
      band = {0, 0};
      continue;
    }
    const TapRange first_lane = common::resize_taps(axis, output_at(x));
    const TapRange last_lane = common::resize_taps(axis, output_at(x + used_lanes - 1));
    band = {std::min(first_lane.first, last_lane.first), std::max(first_lane.end, last_lane.end)};

    const int64_t band_floats = (band.end - band.first) * lanes;
    std::fill_n(weights, band_floats, 0.0F);
    for (int64_t lane = 0; lane < used_lanes; ++lane) {
      const int64_t output = output_at(x + lane);
      const TapRange taps = common::resize_taps(axis, output);
      write_weights(axis, output, taps, weights + (taps.first - band.first) * lanes + lane, lanes);
    }
    weights += band_floats;
  }
}

template <typename T>
void convert(const T* source, int64_t count, float scale, float* result) {
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    const auto values = hn::LoadU(hn::Rebind<T, decltype(floats)>(), source + i);
    if constexpr (std::is_same_v<T, float>) {
      hn::StoreU(hn::Mul(values, hn::Set(floats, scale)), floats, result + i);
    } else {
      const auto widened = hn::PromoteTo(hn::RebindToSigned<decltype(floats)>(), values);
      hn::StoreU(hn::Mul(hn::ConvertTo(floats, widened), hn::Set(floats, scale)), floats, result + i);
    }
  }
  for (; i < count; ++i) {
    result[i] = static_cast<float>(source[i]) * scale;
  }
}

/// Reads `count` values from element `start` of the source.
void read_source(const ResizeSettings& settings, const void* source, int64_t start, int64_t count,
                 float* result) {
  const float scale = settings.is_picture ? 1.0F / 255 : 1.0F;
  if (settings.dtype == DType::u8) {
    convert(static_cast<const uint8_t*>(source) + start, count, scale, result);
  } else if (settings.dtype == DType::u16) {
    convert(static_cast<const uint16_t*>(source) + start, count, scale, result);
  } else {
    convert(static_cast<const float*>(source) + start, count, scale, result);
  }
}

/// Resizes the rows in scratch.source_rows, each `row_floats` long, into the rows of `result` from `y`.
void resize_along_rows(const ResizeScratch& scratch, int64_t row_floats, Planes result, int64_t y) {
  static_assert(rows_at_once == 4);
  const float* band_weights = scratch.column_weights;
  for (int64_t x = 0; x < result.stride(); x += lanes) {
    const TapRange band = scratch.column_taps[x / lanes];
    const float* weights_end = band_weights + (band.end - band.first) * lanes;
    for (int64_t channel = 0; channel < result.channels; ++channel) {
      const float* input = scratch.source_rows + band.first * result.channels + channel;
      auto sum0 = hn::Zero(floats);
      auto sum1 = hn::Zero(floats);
      auto sum2 = hn::Zero(floats);
      auto sum3 = hn::Zero(floats);
      for (const float* weights = band_weights; weights != weights_end; weights += lanes) {
        const auto weight = hn::Load(floats, weights);
        sum0 = hn::MulAdd(hn::Set(floats, input[0]), weight, sum0);
        sum1 = hn::MulAdd(hn::Set(floats, input[row_floats]), weight, sum1);
        sum2 = hn::MulAdd(hn::Set(floats, input[2 * row_floats]), weight, sum2);
        sum3 = hn::MulAdd(hn::Set(floats, input[3 * row_floats]), weight, sum3);
        input += result.channels;
      }
      hn::Store(sum0, floats, result.line(y, channel) + x);
      hn::Store(sum1, floats, result.line(y + 1, channel) + x);
      hn::Store(sum2, floats, result.line(y + 2, channel) + x);
      hn::Store(sum3, floats, result.line(y + 3, channel) + x);
    }
    band_weights = weights_end;
  }
}

/// Writes the weighted sum of `count` consecutive rows, each `row_floats` long.
void sum_rows(const float* rows, int64_t row_floats, const float* weights, int64_t count, bool clamp,
              float* result) {
  const auto store = [&](hn::Vec<decltype(floats)> sum, int64_t i) HWY_ATTR {
    hn::Store(clamp ? hn::Clamp(sum, hn::Zero(floats), hn::Set(floats, 1)) : sum, floats, result + i);
  };
  int64_t i = 0;
  // With so few taps, one sum at a time would mostly wait on the loop and on its own last addition.
  for (; i + 4 * lanes <= row_floats; i += 4 * lanes) {
    auto sum0 = hn::Zero(floats);
    auto sum1 = hn::Zero(floats);
    auto sum2 = hn::Zero(floats);
    auto sum3 = hn::Zero(floats);
    for (int64_t tap = 0; tap < count; ++tap) {
      const float* input = rows + tap * row_floats + i;
      const auto weight = hn::Set(floats, weights[tap]);
      sum0 = hn::MulAdd(hn::Load(floats, input), weight, sum0);
      sum1 = hn::MulAdd(hn::Load(floats, input + lanes), weight, sum1);
      sum2 = hn::MulAdd(hn::Load(floats, input + 2 * lanes), weight, sum2);
      sum3 = hn::MulAdd(hn::Load(floats, input + 3 * lanes), weight, sum3);
    }
    store(sum0, i);
    store(sum1, i + lanes);
    store(sum2, i + 2 * lanes);
    store(sum3, i + 3 * lanes);
  }
  for (; i < row_floats; i += lanes) {
    auto sum = hn::Zero(floats);
    for (int64_t tap = 0; tap < count; ++tap) {
      sum = hn::MulAdd(hn::Load(floats, rows + tap * row_floats + i), hn::Set(floats, weights[tap]), sum);
    }
    store(sum, i);
  }
}

void resize_down_columns(const ResizeSettings& settings, Planes source, bool flip, float* weights,
                         Planes result) {
  const ResizeAxis axis{source.height, result.height, settings.interpolation};
  for (int64_t y = 0; y < result.height; ++y) {
    const TapRange taps = common::resize_taps(axis, y);
    write_weights(axis, y, taps, weights, 1);
    sum_rows(source.row(taps.first), source.row_floats(), weights, taps.end - taps.first, settings.is_picture,
             result.row(flip ? result.height - 1 - y : y));
  }
}

void resize_crop(const ResizeSettings& settings, const void* source, const AugmentDraw& draw,
                 const ResizeScratch& scratch, Planes result) {
  const auto top = static_cast<int64_t>(draw.top);
  const auto left = static_cast<int64_t>(draw.left);
  const auto height = static_cast<int64_t>(draw.height);
  const auto width = static_cast<int64_t>(draw.width);
  plan_columns({width, result.width, settings.interpolation}, draw.flip_horizontal != 0, result.stride(),
               scratch);

  const Planes resized_rows{scratch.resized_rows, height, result.width, result.channels};
  const int64_t row_floats = width * result.channels;
  for (int64_t y = 0; y < height; y += rows_at_once) {
    for (int64_t row = 0; row < rows_at_once; ++row) {
      // The last row repeats to fill its group.
      const int64_t source_y = top + std::min(y + row, height - 1);
      read_source(settings, source, (source_y * settings.source_width + left) * result.channels, row_floats,
                  scratch.source_rows + row * row_floats);
    }
    resize_along_rows(scratch, row_floats, resized_rows, y);
  }
  resize_down_columns(settings, resized_rows, draw.flip_vertical != 0, scratch.row_weights, result);
}

}  // namespace
}  // namespace sidelight::cpu::augment::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sidelight::cpu::augment {

HWY_EXPORT(resize_crop);

void resize_crop(const ResizeSettings& settings, const void* source, const AugmentDraw& draw,
                 const ResizeScratch& scratch, Planes result) {
  HWY_DYNAMIC_DISPATCH(resize_crop)(settings, source, draw, scratch, result);
}

}  // namespace sidelight::cpu::augment
#endif
