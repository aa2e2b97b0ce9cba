#include "eval/monitor.hpp"

#include "eval/evaluator.hpp"
#include "eval/spectrum.hpp"

namespace sidelight {

std::vector<std::pair<std::string, double>> monitor_encoder(const Experiment& experiment,
                                                            const Compute& compute, const Plan& features,
                                                            const StateStore& states) {
  Executor encoder(features, states);
  std::map<std::string, Encoded> samples;
  const auto sample = [&](const std::string& set) {
    if (!samples.contains(set)) {
      samples[set] =
          encode_sample(encoder, experiment.data.unreadable(set), experiment.monitor.images, compute.threads);
    }
    return samples.at(set);
  };
  try {
    const Matrix main = sample("main").features;
    std::vector<std::pair<std::string, double>> values{{rankme_metric, rankme(main)},
                                                       {feature_spread_metric, spread(main)}};
    if (!experiment.evaluations.empty()) {
      const EvaluationSettings& first = experiment.evaluations[0];
      for (const auto& named : evaluator_of(first).monitor(first, sample, compute)) {
        values.emplace_back(named);
      }
    }
    return values;
  } catch (const Diverged&) {
    // The next step tells better what is wrong, or else the evaluation does.
    return {};
  } catch (const InputError&) {
    // The same for unreadable images.
    return {};
  }
}

}  // namespace sidelight
