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

Labelled labelled_part(const Encoded& sample, Classes& classes) {
  const Labelled all{sample, classes.number(*sample.images)};
  Integers rows;
  for (int64_t row = 0; row < std::ssize(all.truths); ++row) {
    if (classes.is_multi_label || !all.truths[row].empty()) {
      rows.push_back(row);
    }
  }
  return all.part(rows);
}

/// The evaluation's metric, with fewer neighbours for the smaller bank. NaN if the sample is too small.
double sample_knn(const EvaluationSettings& evaluation,
                  const std::function<Encoded(const std::string&)>& sample, const Compute& compute) {
  const Encoded fit = sample(evaluation.fit);
  Classes classes = Classes::of_fit_set(*fit.images);
  Labelled bank = labelled_part(fit, classes);
  if (classes.known == 0) {
    return NAN;
  }
  Labelled queries;
  // Never the score set, which would then steer the choice of a run.
  if (!evaluation.validate.empty()) {
    queries = labelled_part(sample(evaluation.validate), classes);
  } else if (const std::vector<InnerFold> folds = inner_folds(*bank.images, bank.truths); !folds.empty()) {
    queries = bank.part(folds[0].held_out);
    bank = bank.part(folds[0].fitted);
  }
  if (queries.truths.empty()) {
    return NAN;
  }
  KnnSettings knn = evaluation.knn;
  knn.neighbours = std::min<int64_t>(knn.neighbours > 0 ? knn.neighbours : usual_neighbours(bank.truths), 20);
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
