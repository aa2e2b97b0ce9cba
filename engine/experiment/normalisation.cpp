#include "experiment/normalisation.hpp"

#include <sidelight/limits.hpp>

namespace sidelight {
namespace {

std::string state_name(const char* statistic, const std::string& component = "") {
  const std::string name = key_in("engine.normalisation", statistic);
  return component.empty() ? name : key_in(name, component);
}

ChannelStatistics read_given(Settings& settings, int64_t channels) {
  const auto read = [&](const std::string& key, KeyHelp help, Attributes limits) {
    if (settings.find(key) == nullptr) {
      settings.refuse(key, "is required, since `mean` and `std` go together");
    }
    limits.emplace("length", channels);
    return settings.get(key, Numbers(), help, limits);
  };
  return {
      read("data.main.mean", {"The mean of each channel", "the weights' own, or measured", limits_vary}, {}),
      read("data.main.std", {"The deviation of each channel", "the weights' own, or measured", limits_vary},
           sl::above(0))};
}

}  // namespace

NormalisationSettings::NormalisationSettings(Settings& settings, ImageShape shape,
                                             const StartingWeights& weights) {
  const bool is_given =
      settings.find("data.main.mean") != nullptr || settings.find("data.main.std") != nullptr;
  const std::optional<ChannelStatistics> brought = weights.normalisation(shape);
  if (is_given || brought) {
    settings.drop_suggestions("data.main");
  }
  const bool brings_clipping = brought && !brought->low.empty();
  kind = settings.choose(
      "data.main.normalise", brings_clipping && !is_given ? Kind::percentile : Kind::standard,
      "How channels are scaled: by mean and deviation, after clipping to percentiles, or not at all",
      {{"standard", Kind::standard}, {"percentile", Kind::percentile}, {"none", Kind::none}});

  if (kind == Kind::standard) {
    settings.declare("data.main.mean");
    settings.declare("data.main.std");
    if (is_given) {
      given = read_given(settings, shape.channels);
    } else if (brought) {
      given = {brought->mean, brought->deviation};
    }
  } else if (is_given) {
    settings.refuse("data.main.normalise",
                    "must be \"standard\" for `mean` and `std` to apply; change it, or remove them");
  }
  const std::string key = "data.main.percentiles";
  settings.declare(key);
  // A run's manifest has the key only if the run measured its clipping.
  const bool measures = settings.find(key) != nullptr || settings.manifest().defaults.contains(key) ||
                        !(brings_clipping || (settings.is_from_run("data.main.normalise") &&
                                              settings.is_from_run("encoder.weights")));
  if (kind != Kind::percentile) {
    settings.mark_idle(key, "data.main.normalise", "unless `normalise` is \"percentile\"");
  } else if (measures) {
    const auto range =
        settings.get(key, Numbers{percentiles[0], percentiles[1]}, "The range that \"percentile\" clips to",
                     {{"min", 0}, {"max", 100}, {"length", 2}});
    if (range[0] >= range[1]) {
      settings.refuse(key, "must be [low, high], with the lower number first");
    }
    percentiles = {range[0], range[1]};
  } else if (brings_clipping) {
    given = brought;
  }
}

ChannelStatistics NormalisationSettings::statistics_for(const ImageSet& images, const Component* component,
                                                        int threads) const {
  const int64_t channels = images.shape().channels;
  if (kind == Kind::none) {
    return {Numbers(channels, 0), Numbers(channels, 1)};
  }
  if (!given || (component != nullptr && !component->paired_sets.empty())) {
    return measure_channels(images, threads, is_clipped() ? std::optional(percentiles) : std::nullopt);
  }
  ChannelStatistics picked;
  for (int64_t channel = 0; channel < channels; ++channel) {
    const int64_t source = component == nullptr ? channel : component->channels[channel];
    picked.mean.push_back(given->mean[source]);
    picked.deviation.push_back(given->deviation[source]);
    if (is_clipped()) {
      picked.low.push_back(given->low[source]);
      picked.high.push_back(given->high[source]);
    }
  }
  return picked;
}

std::vector<std::string> NormalisationSettings::states() const {
  std::vector<std::string> names{state_name("mean"), state_name("deviation")};
  if (is_clipped()) {
    names.insert(names.end(), {state_name("low"), state_name("high")});
  }
  return names;
}

void write_normalisation(StateStore& states, const ChannelStatistics& statistics, DType real,
                         const std::string& component) {
  const TensorType type{real, {std::ssize(statistics.mean)}};
  states.write(state_name("mean", component), {type, statistics.mean});
  states.write(state_name("deviation", component), {type, statistics.deviation});
  if (!statistics.low.empty()) {
    states.write(state_name("low", component), {type, statistics.low});
    states.write(state_name("high", component), {type, statistics.high});
  }
}

ChannelStatistics read_normalisation(const StateStore& states) {
  const auto read = [&](const char* statistic) {
    return states.contains(state_name(statistic)) ? states.read(state_name(statistic)).numbers() : Numbers();
  };
  return {read("mean"), read("deviation"), read("low"), read("high")};
}

NormalisationTensors::NormalisationTensors(Tracer& tracer, int64_t channels, const std::string& component,
                                           bool is_clipped) {
  const auto read = [&](const char* statistic) {
    return tracer.read_state(state_name(statistic, component), {tracer.real(), {channels}});
  };
  mean = read("mean");
  deviation = read("deviation");
  if (is_clipped) {
    low = read("low");
    high = read("high");
  }
}

Tensor NormalisationTensors::clip(const Tensor& standardised) const {
  if (!low.defined()) {
    return standardised;
  }
  const Tensor least = (low - mean) / deviation;
  const Tensor most = (high - mean) / deviation;
  return most - relu(most - least - relu(standardised - least));
}

}  // namespace sidelight
