// The last stage of each view, and the states that keep its statistics with the run.
#pragma once

#include "data/sets/statistics.hpp"
#include "experiment/components.hpp"
#include "experiment/starting_weights.hpp"
#include "graph/tracer.hpp"
#include "runtime/state_store.hpp"

namespace sidelight {

struct NormalisationSettings {
  enum class Kind { standard, percentile, none };

  /// Reads `normalise`, `mean`, `std` and `percentiles` of [data.main].
  NormalisationSettings(Settings& settings, ImageShape shape, const StartingWeights& weights);

  Kind kind;
  /// What the manifest gives or the weights bring, for each of the main set's channels.
  std::optional<ChannelStatistics> given;
  std::array<double, 2> percentiles{5, 95};

  bool is_clipped() const { return kind == Kind::percentile; }
  /// The statistics for `images`: the main set, or else its `component`.
  ChannelStatistics statistics_for(const ImageSet& images, const Component* component, int threads) const;
  /// The states that the images' own statistics are in.
  std::vector<std::string> states() const;
};

/// A component has statistics of its own.
void write_normalisation(StateStore& states, const ChannelStatistics& statistics, DType real,
                         const std::string& component = "");
/// Those of the images themselves.
ChannelStatistics read_normalisation(const StateStore& states);

/// A tensor of [channels] each. The last two are defined only if `is_clipped`.
struct NormalisationTensors {
  NormalisationTensors(Tracer& tracer, int64_t channels, const std::string& component, bool is_clipped);

  /// Of images that have been standardised already.
  Tensor clip(const Tensor& standardised) const;

  Tensor mean;
  Tensor deviation;
  Tensor low;
  Tensor high;
};

}  // namespace sidelight
