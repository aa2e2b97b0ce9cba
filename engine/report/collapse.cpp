#include "report/collapse.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "eval/monitor.hpp"
#include "train/step_graph.hpp"

namespace sidelight {
namespace {

struct Signal {
  const char* metric;
  double least;
  const char* meaning;
  /// Its median over this many steps counts.
  size_t steps = 1;
  const char* advice =
      "lower the learning rate or a regularizer's weight, or raise the weight of the terms that keep "
      "embeddings apart";
  /// If there is one, this metric must be low as well.
  const char* second_metric = nullptr;
  double second_least = 0;
  /// A run may pass through this state on its way.
  bool counts_only_at_end = false;
};

constexpr const char* sharpening_advice =
    "lower the teacher's temperature or momentum, or train for more steps";

constexpr std::array signals{
    Signal{feature_spread_metric, 0.01, "the encoder gives nearly the same features for every image"},
    Signal{rankme_metric, 1.1, "the encoder's features vary along only one direction"},
    // With side information, the main rows of a healthy run all point one way in a batch now and then.
    Signal{embedding_spread_metric, 0.05, "the method's embedding is nearly the same for every image",
           collapse_window},
    // Any method may log these.
    Signal{"target_sharpness", 0.005, "the method's targets are nearly uniform, so they teach nothing",
           collapse_window, sharpening_advice},
    // Batch norm keeps the targets' logits apart however little they mean, so they never get as flat as that.
    Signal{"target_sharpness", 0.1,
           "the method's targets are nearly uniform, and it predicts them no better than a uniform guess",
           collapse_window, sharpening_advice, "prediction_gain", 0.005, /*counts_only_at_end=*/true}};

/// Nothing if no step has the metric.
std::optional<double> median_of(std::span<const StepMetrics> steps, const char* metric) {
  std::vector<double> values;
  for (const StepMetrics& step : steps) {
    if (const std::optional<double> value = step.find(metric)) {
      values.push_back(*value);
    }
  }
  std::ranges::sort(values);
  return values.empty() ? std::nullopt : std::optional(values[values.size() / 2]);
}

}  // namespace

std::optional<std::string> find_collapse(std::span<const StepMetrics> steps, bool has_ended) {
  const StepMetrics& metrics = steps.back();
  for (const Signal& signal : signals) {
    const auto recent = steps.last(std::min(steps.size(), signal.steps));
    const double value = median_of(recent, signal.metric).value_or(signal.least);
    const bool is_confirmed =
        signal.second_metric == nullptr ||
        median_of(recent, signal.second_metric).value_or(signal.second_least) < signal.second_least;
    if (value < signal.least && is_confirmed && (has_ended || !signal.counts_only_at_end)) {
      return fmt::format("collapse after epoch {}: {} ({} is {:.2g}). Unless it recovers, {}",
                         metrics.epoch + 1, signal.meaning, signal.metric, value, signal.advice);
    }
  }
  return std::nullopt;
}

std::optional<std::string> find_idle_term(const std::vector<StepMetrics>& steps) {
  constexpr double least_share = 0.1;
  const auto last_tenth = std::span(steps).last((steps.size() + 9) / 10);
  for (const auto& [name, last_value] : steps.back().values) {
    double values = 0;
    double ceilings = 0;
    for (const StepMetrics& step : last_tenth) {
      values += step.find(name).value_or(0);
      ceilings += step.find(name + ceiling_suffix).value_or(0);
    }
    if (ceilings > 0 && values < least_share * ceilings) {
      return fmt::format(
          "Its {} stayed near 0, at {:.0f}% of its ceiling over the last tenth of the run, so the side "
          "images "
          "have taught it little. Train for more steps, go back to the default optimiser and regularizer "
          "options, or check that the two sets differ.",
          name, 100 * values / ceilings);
    }
  }
  return std::nullopt;
}

}  // namespace sidelight
