// Convolutions as plain loops, for when cuDNN has no sound engine. They are far slower than its own.
#pragma once

#include "cuda/kernels/feature_maps.hpp"
#include "cuda/kernels/floats.hpp"

namespace sidelight::cuda {

/// The weight is f32 [outputs, inputs of a group, rows, columns].
struct ConvolutionShape {
  FeatureMaps x;
  FeatureMaps y;
  int rows;
  int columns;
  int stride;
  int padding;
  int group_inputs;
  int group_outputs;

  SIDELIGHT_DEVICE int taps() const { return rows * columns; }
  SIDELIGHT_DEVICE int first_input_of(int output) const { return output / group_outputs * group_inputs; }
  SIDELIGHT_DEVICE bool is_in_x(int64_t row, int64_t column) const {
    return row >= 0 && row < x.height && column >= 0 && column < x.width;
  }
};

/// A thread for each element of y.
struct Convolve {
  static constexpr bool takes_many_registers = true;

  ConvolutionShape shape;
  Floats x;
  const float* weight;
  Floats y;

  SIDELIGHT_DEVICE void operator()(Thread thread) const {
    const int64_t at = place_in_grid(thread);
    if (at >= shape.y.elements()) {
      return;
    }
    const FeatureMaps::Position place = shape.y.position_of(at);
    const int first_input = shape.first_input_of(static_cast<int>(place.channel));
    const float* filter = weight + place.channel * shape.group_inputs * shape.taps();
    float sum = 0;
    for (int tap = 0; tap < shape.taps(); ++tap) {
      const int64_t row = place.row * shape.stride - shape.padding + tap / shape.columns;
      const int64_t column = place.column * shape.stride - shape.padding + tap % shape.columns;
      const int64_t first = shape.x.offset_of({place.image, row, column, first_input});
      const int inputs = shape.is_in_x(row, column) ? shape.group_inputs : 0;
      for (int64_t input = 0; input < inputs; ++input) {
        sum += x[first + input] * filter[input * shape.taps() + tap];
      }
    }
    y.set(at, sum);
  }
};

/// A thread for each element of x.
struct ConvolutionInputGradient {
  static constexpr bool takes_many_registers = true;

  ConvolutionShape shape;
  Floats gradient;
  const float* weight;
  Floats x_gradient;

  SIDELIGHT_DEVICE void operator()(Thread thread) const {
    const int64_t at = place_in_grid(thread);
    if (at >= shape.x.elements()) {
      return;
    }
    const FeatureMaps::Position place = shape.x.position_of(at);
    const int64_t first_output = place.channel / shape.group_inputs * shape.group_outputs;
    const int64_t filter_size = int64_t{shape.group_inputs} * shape.taps();
    const float* taps =
        weight + first_output * filter_size + place.channel % shape.group_inputs * shape.taps();
    float sum = 0;
    for (int tap = 0; tap < shape.taps(); ++tap) {
      const int64_t down = place.row + shape.padding - tap / shape.columns;
      const int64_t across = place.column + shape.padding - tap % shape.columns;
      const int64_t row = down / shape.stride;
      const int64_t column = across / shape.stride;
      const bool is_read = down >= 0 && across >= 0 && row * shape.stride == down &&
                           column * shape.stride == across && row < shape.y.height && column < shape.y.width;
      const int64_t first = shape.y.offset_of({place.image, row, column, first_output});
      for (int output = 0; is_read && output < shape.group_outputs; ++output) {
        sum += gradient[first + output] * taps[output * filter_size + tap];
      }
    }
    x_gradient.set(at, sum);
  }
};

/// A thread for each element of the weight in each of `shares` sums, which take the lines of y in turn.
struct ConvolutionWeightShares {
  static constexpr bool takes_many_registers = true;

  ConvolutionShape shape;
  Floats gradient;
  Floats x;
  int64_t elements;
  int64_t shares;
  /// [shares, elements]
  float* sums;

  SIDELIGHT_DEVICE void operator()(Thread thread) const {
    const int64_t at = place_in_grid(thread);
    if (at >= shares * elements) {
      return;
    }
    const auto tap = static_cast<int>(at % shape.taps());
    const int64_t pair = at % elements / shape.taps();
    const auto output = static_cast<int>(pair / shape.group_inputs);
    const int64_t input = shape.first_input_of(output) + pair % shape.group_inputs;
    float sum = 0;
    for (int64_t line = at / elements; line < shape.y.images * shape.y.height; line += shares) {
      const int64_t image = line / shape.y.height;
      const int64_t row = line % shape.y.height * shape.stride - shape.padding + tap / shape.columns;
      float in_line = 0;
      for (int64_t across = 0; across < shape.y.width; ++across) {
        const int64_t column = across * shape.stride - shape.padding + tap % shape.columns;
        if (shape.is_in_x(row, column)) {
          in_line += gradient[(line * shape.y.width + across) * shape.y.channels + output] *
                     x[shape.x.offset_of({image, row, column, input})];
        }
      }
      sum += in_line;
    }
    sums[at] = sum;
  }
};

SIDELIGHT_KERNEL(ConvolutionInputGradient)
SIDELIGHT_KERNEL(ConvolutionWeightShares)
SIDELIGHT_KERNEL(Convolve)

}  // namespace sidelight::cuda
