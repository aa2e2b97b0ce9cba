#include "report/collapse.hpp"

#include <fmt/format.h>

#include "eval/monitor.hpp"
#include "train/step_graph.hpp"

namespace sidelight {
namespace {

struct Signal {
  const char* metric;
  double least;
  const char* meaning;
};

constexpr std::array signals{
    Signal{feature_spread_metric, 0.01, "the encoder gives nearly the same features for every image"},
    Signal{rankme_metric, 1.1, "the encoder's features vary along only one direction"},
    Signal{embedding_spread_metric, 0.05, "the method's embedding is nearly the same for every image"}};

}  // namespace

std::optional<std::string> find_collapse(const StepMetrics& metrics) {
  if (!metrics.find(rankme_metric)) {
    return std::nullopt;
  }
  for (const Signal& signal : signals) {
    if (const std::optional<double> value = metrics.find(signal.metric); value && *value < signal.least) {
      return fmt::format(
          "collapse after epoch {}: {} ({} is {:.2g}). Unless it recovers, lower the learning rate or a "
          "regularizer's weight, or raise the weight of the terms that keep embeddings apart",
          metrics.epoch + 1, signal.meaning, signal.metric, *value);
    }
  }
  return std::nullopt;
}

}  // namespace sidelight
