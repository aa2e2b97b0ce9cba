#pragma once

#include "cuda/kernels/columns.hpp"

namespace sidelight::cuda {

/// Sums are taken around the first row, so that a large mean does not swallow the variance.
template <int Width>
struct Moments {
  static constexpr int width = Width;
  Floats x;

  SIDELIGHT_DEVICE ColumnTerms<Width> operator()(Cell cell) const {
    const Lanes<Width> shifted =
        each_lane(common::Subtract{}, x.load<Width>(cell.at), x.load<Width>(cell.column));
    return {shifted, each_lane(common::Square{}, shifted)};
  }
};

SIDELIGHT_DEVICE float inverse_deviation(float variance, float epsilon) {
  return 1 / sqrtf(variance + epsilon);
}

struct FinishMoments {
  /// What the sums were taken around, if anything.
  Floats centre;
  Floats weight;
  double rows;
  float epsilon;
  Floats mean;
  Floats variance;
  Floats scale;

  SIDELIGHT_DEVICE void operator()(int64_t channel, double sum, double squares) const {
    const double shift = sum / rows;
    const double difference = squares / rows - shift * shift;
    const auto spread = static_cast<float>(difference < 0 ? 0 : difference);
    mean.set(channel, static_cast<float>(centre.exists() ? centre[channel] + shift : shift));
    variance.set(channel, spread);
    scale.set(channel, weight[channel] * inverse_deviation(spread, epsilon));
  }
};

/// The same scales, from a known variance.
struct ScalesFromVariance {
  int64_t channels;
  Floats weight;
  Floats variance;
  float epsilon;
  Floats scale;

  SIDELIGHT_DEVICE void operator()(Thread thread) const {
    if (const int64_t channel = place_in_grid(thread); channel < channels) {
      scale.set(channel, weight[channel] * inverse_deviation(variance[channel], epsilon));
    }
  }
};

/// y = (x - centre) * scale + shift + residual, by channel, and then perhaps ReLU.
template <int Width>
struct ScaleChannels {
  int64_t elements;
  int64_t channels;
  Floats x;
  /// Optional, as is the residual.
  Floats centre;
  Floats scale;
  Floats shift;
  Floats residual;
  bool has_relu;
  Floats y;

  SIDELIGHT_DEVICE void operator()(Thread thread) const {
    const int64_t at = place_in_grid(thread) * Width;
    if (at >= elements) {
      return;
    }
    const int64_t channel = at % channels;
    const Lanes<Width> input = x.load<Width>(at);
    const Lanes<Width> added = residual.exists() ? residual.load<Width>(at) : Lanes<Width>{};
    const Lanes<Width> result =
        each_lane([](float value, float mean, float factor, float bias,
                     float more) { return (value - mean) * factor + bias + more; },
                  input, centre.exists() ? centre.load<Width>(channel) : Lanes<Width>{},
                  scale.load<Width>(channel), shift.load<Width>(channel), added);
    y.store(at, has_relu ? each_lane(common::Relu{}, result) : result);
  }
};

/// The gradient that reaches the norm: the sum of two, and only where y is positive. Both are optional.
struct MaskedGradient {
  Floats gradient;
  Floats second;
  Floats y;

  template <int Width>
  SIDELIGHT_DEVICE Lanes<Width> load(int64_t at) const {
    const Lanes<Width> first = gradient.load<Width>(at);
    const Lanes<Width> added = second.exists() ? second.load<Width>(at) : Lanes<Width>{};
    const Lanes<Width> output = y.exists() ? y.load<Width>(at) : in_all_lanes<Width>(1);
    return each_lane(common::ReluGrad{}, each_lane(common::Add{}, first, added), output);
  }
};

template <int Width>
struct GradientMoments {
  static constexpr int width = Width;
  MaskedGradient gradient;
  Floats x;
  Floats mean;
  /// Optional: takes the masked gradient.
  Floats masked;

  SIDELIGHT_DEVICE ColumnTerms<Width> operator()(Cell cell) const {
    const Lanes<Width> input = x.load<Width>(cell.at);
    const Lanes<Width> arriving = gradient.load<Width>(cell.at);
    const Lanes<Width> centred = each_lane(common::Subtract{}, input, mean.load<Width>(cell.column));
    if (masked.exists()) {
      masked.store(cell.at, arriving);
    }
    return {arriving, each_lane(common::Multiply{}, arriving, centred)};
  }
};

/// By channel: the input's gradient is (gradient - offset - (x - mean) * slope) * scale.
struct GradientFactors {
  Floats offset;
  Floats slope;
  Floats scale;
};

struct FinishGradientMoments {
  Floats weight;
  Floats variance;
  double rows;
  float epsilon;
  Floats weight_gradient;
  Floats bias_gradient;
  GradientFactors factors;

  SIDELIGHT_DEVICE void operator()(int64_t channel, double sum, double products) const {
    const float inverse = inverse_deviation(variance[channel], epsilon);
    weight_gradient.set(channel, static_cast<float>(products * inverse));
    bias_gradient.set(channel, static_cast<float>(sum));
    factors.offset.set(channel, static_cast<float>(sum / rows));
    factors.slope.set(channel, static_cast<float>(products / rows * inverse * inverse));
    factors.scale.set(channel, weight[channel] * inverse);
  }
};

template <int Width>
struct BatchNormInputGradient {
  int64_t elements;
  int64_t channels;
  MaskedGradient gradient;
  Floats x;
  Floats mean;
  GradientFactors factors;
  Floats output;

  SIDELIGHT_DEVICE void operator()(Thread thread) const {
    const int64_t at = place_in_grid(thread) * Width;
    if (at >= elements) {
      return;
    }
    const int64_t channel = at % channels;
    const Lanes<Width> input = x.load<Width>(at);
    const auto formula = [](float arriving, float value, float centre, float offset, float slope,
                            float scale) { return (arriving - offset - (value - centre) * slope) * scale; };
    output.store(at, each_lane(formula, gradient.load<Width>(at), input, mean.load<Width>(channel),
                               factors.offset.load<Width>(channel), factors.slope.load<Width>(channel),
                               factors.scale.load<Width>(channel)));
  }
};

SIDELIGHT_KERNEL(BatchNormInputGradient<1>)
SIDELIGHT_KERNEL(BatchNormInputGradient<wide>)
SIDELIGHT_KERNEL(ScaleChannels<1>)
SIDELIGHT_KERNEL(ScaleChannels<wide>)
SIDELIGHT_KERNEL(SumColumns<GradientMoments<1>>)
SIDELIGHT_KERNEL(SumColumns<GradientMoments<wide>>)
SIDELIGHT_KERNEL(SumColumns<Moments<1>>)
SIDELIGHT_KERNEL(SumColumns<Moments<wide>>)
SIDELIGHT_KERNEL(FinishColumns<FinishGradientMoments>)
SIDELIGHT_KERNEL(FinishColumns<FinishMoments>)
SIDELIGHT_KERNEL(ImportSums<FinishGradientMoments>)
SIDELIGHT_KERNEL(ImportSums<FinishMoments>)
SIDELIGHT_KERNEL(ScalesFromVariance)

}  // namespace sidelight::cuda
