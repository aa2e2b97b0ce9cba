#pragma once

#include "cuda/kernels/columns.hpp"
#include "cuda/kernels/rows.hpp"

namespace sidelight::cuda {

template <size_t Width>
SIDELIGHT_DEVICE float sum_of_lanes(const std::array<float, Width>& lanes) {
  float sum = 0;
  SIDELIGHT_UNROLL
  for (size_t lane = 0; lane < Width; ++lane) {
    sum += lanes[lane];
  }
  return sum;
}

/// Each row's mean and inverse deviation.
struct RowStatistics {
  Floats mean;
  Floats inverse_deviation;
};

template <int Width>
SIDELIGHT_DEVICE Lanes<Width> standardized(Floats x, int64_t at, float mean, float inverse_deviation) {
  return each_lane([=](float value) { return (value - mean) * inverse_deviation; }, x.load<Width>(at));
}

template <int Width>
struct LayerNorm {
  using Shared = Slots<float>;
  Rows rows;
  Floats x;
  Floats weight;
  Floats bias;
  float epsilon;
  Floats y;
  RowStatistics statistics;

  SIDELIGHT_DEVICE void operator()(Thread thread, Shared& shared) const {
    const RowShare share = rows.share_of(thread, Width);
    const auto columns = static_cast<float>(rows.columns);
    float sum = 0;
    for (int64_t at = share.first; at < share.end; at += share.step) {
      sum += sum_of_lanes(x.load<Width>(at));
    }
    const float mean = reduce(shared, thread, share.team, sum) / columns;
    float squares = 0;
    for (int64_t at = share.first; at < share.end; at += share.step) {
      squares += sum_of_lanes(each_lane(common::Square{}, standardized<Width>(x, at, mean, 1)));
    }
    const float inverse = 1 / sqrtf(reduce(shared, thread, share.team, squares) / columns + epsilon);
    for (int64_t at = share.first; at < share.end; at += share.step) {
      y.store(at, each_lane([](float value, float scale, float shift) { return value * scale + shift; },
                            standardized<Width>(x, at, mean, inverse), weight.load<Width>(at - share.start),
                            bias.load<Width>(at - share.start)));
    }
    if (share.is_leader()) {
      statistics.mean.set(share.row, mean);
      statistics.inverse_deviation.set(share.row, inverse);
    }
  }
};

/// Their sums are the gradients of the weight and the bias.
template <int Width>
struct LayerNormParameterTerms {
  static constexpr int width = Width;
  Floats gradient;
  Floats x;
  RowStatistics statistics;

  SIDELIGHT_DEVICE ColumnTerms<Width> operator()(Cell cell) const {
    const Lanes<Width> arriving = gradient.load<Width>(cell.at);
    const Lanes<Width> standard =
        standardized<Width>(x, cell.at, statistics.mean[cell.row], statistics.inverse_deviation[cell.row]);
    return {each_lane(common::Multiply{}, arriving, standard), arriving};
  }
};

template <int Width>
struct LayerNormInputGradient {
  using Shared = Slots<TwoSums<float>>;
  Rows rows;
  Floats gradient;
  Floats x;
  Floats weight;
  RowStatistics statistics;
  /// The gradient that has bypassed the norm, if that exists.
  Floats addend;
  Floats output;

  SIDELIGHT_DEVICE void operator()(Thread thread, Shared& shared) const {
    const RowShare share = rows.share_of(thread, Width);
    const int64_t row = share.row < rows.count ? share.row : 0;
    const float mean = statistics.mean[row];
    const float inverse = statistics.inverse_deviation[row];
    const auto weighted = [&](int64_t at) {
      return each_lane(common::Multiply{}, gradient.load<Width>(at), weight.load<Width>(at - share.start));
    };

    TwoSums<float> sums{};
    for (int64_t at = share.first; at < share.end; at += share.step) {
      const Lanes<Width> arriving = weighted(at);
      sums.first += sum_of_lanes(arriving);
      sums.second +=
          sum_of_lanes(each_lane(common::Multiply{}, arriving, standardized<Width>(x, at, mean, inverse)));
    }
    sums = reduce(shared, thread, share.team, sums);
    const float offset = sums.first / static_cast<float>(rows.columns);
    const float slope = sums.second / static_cast<float>(rows.columns);
    for (int64_t at = share.first; at < share.end; at += share.step) {
      const auto gradient_of = [=](float arriving, float value, float bypassing) {
        return (arriving - offset - value * slope) * inverse + bypassing;
      };
      output.store(at, each_lane(gradient_of, weighted(at), standardized<Width>(x, at, mean, inverse),
                                 addend.exists() ? addend.load<Width>(at) : Lanes<Width>{}));
    }
  }
};

SIDELIGHT_KERNEL(LayerNorm<1>)
SIDELIGHT_KERNEL(LayerNorm<wide>)
SIDELIGHT_KERNEL(LayerNormInputGradient<1>)
SIDELIGHT_KERNEL(LayerNormInputGradient<wide>)
SIDELIGHT_KERNEL(SumColumns<LayerNormParameterTerms<1>>)
SIDELIGHT_KERNEL(SumColumns<LayerNormParameterTerms<wide>>)

}  // namespace sidelight::cuda
