#include "eval/monitor.hpp"

#include <algorithm>
#include <cmath>

#include "base/stop_signal.hpp"
#include "eval/folds.hpp"
#include "eval/knn.hpp"
#include "eval/spectrum.hpp"
#include "eval/targets.hpp"
#include "experiment/label_checks.hpp"

namespace sidelight {
namespace {

/// The evaluation's metric, with fewer neighbours for the smaller bank. NaN if the sample is too small.
double sample_knn(const EvaluationSettings& evaluation,
                  const std::function<Encoded(const std::string&)>& sample, const Compute& compute) {
  Labelled bank{sample(evaluation.fit)};
  Classes classes = Classes::of_fit_set(*bank.images);
  bank.truths = classes.number(*bank.images);
  // Watching the scored set would let it steer the choice of a run.
  const std::string& watched = evaluation.validate.empty() ? evaluation.score : evaluation.validate;
  Labelled queries;
  if (watched.empty()) {
    const Integers folds = assign_folds(*bank.images, evaluation.folds);
    queries = bank.part(fold_rows(folds, 0, /*is_inside=*/true));
    bank = bank.part(fold_rows(folds, 0, /*is_inside=*/false));
  } else {
    queries = {sample(watched)};
    queries.truths = classes.number(*queries.images);
  }
  if (bank.truths.empty() || classes.known == 0) {
    return NAN;
  }
  KnnSettings knn = evaluation.knn;
  knn.neighbours = std::min<int64_t>(knn.neighbours, 20);
  const ClassScores scores =
      knn_probabilities(bank.features, bank.truths, classes, {classes, bank.truths, evaluation.is_balanced},
                        queries.features, knn, compute);
  return Scorer(classes, queries.truths, scores).measure()[leading_metric(evaluation.metric, classes)];
}

}  // namespace

std::vector<std::pair<std::string, double>> monitor_encoder(const Experiment& experiment,
                                                            const Compute& compute, const Plan& features,
                                                            const StateStore& states) {
  const DeferredStop finish_first;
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
      values.emplace_back(knn_metric, sample_knn(experiment.evaluations[0], sample, compute));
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
