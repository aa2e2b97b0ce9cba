#pragma once

#include "experiment/sweep_grid.hpp"
#include "report/page/plot.hpp"
#include "report/text_tables.hpp"
#include "train/metrics_log.hpp"
#include "train/run_folder.hpp"

namespace sidelight {

struct RunRecord {
  RunFolder folder;
  /// Nothing while the run is unfinished.
  std::optional<Results> results;
};

/// What a page shows as one: a run, or several that differ only in their seed.
struct Subject {
  std::string name;
  /// Curves and matrices are of the first. Empty if all diverged.
  std::vector<RunRecord> runs;
  int64_t diverged = 0;
  /// Whether it is one of a sweep's settings, so that what is said of it must hold for other seeds.
  bool is_setting = false;
  PublishedScores published;
  /// Plots of the first run's images and encoder.
  std::vector<Plot> pictures;
  /// By evaluation, the images that the first run got most wrong.
  std::map<std::string, Plot> worst_images;
  /// Why there are none, if that needs saying.
  std::string missing_pictures;

  /// The first run's evaluations.
  std::span<const EvaluationResult> evaluations() const;
  /// 0 if they are not known.
  int64_t steps() const;
  /// False for weights that were only scored, whose untrained scores would say the same again.
  bool was_trained() const { return !runs.empty() && runs[0].results && runs[0].results->images_per_s > 0; }
  /// Null if it has none of that name.
  const EvaluationResult* find(const std::string& evaluation) const;

  /// NaN if there is none.
  double published_score(const std::string& evaluation, const std::string& classifier) const;
  /// One for each run that has that evaluation and predictor.
  Numbers scores(const std::string& evaluation, const std::string& classifier, const std::string& metric,
                 Features features = Features::of_run) const;
  /// The same runs' scores in their own metric, with their errors.
  std::vector<Estimate> estimates(const std::string& evaluation, const std::string& classifier,
                                  Features features = Features::of_run) const;
  /// What they are chosen by: their scores on `validate`, or else on folds of the fit set. NaN for a run that
  /// has neither.
  Numbers validation(const std::string& evaluation, const std::string& classifier) const;
};

inline bool is_one_run(const std::vector<Subject>& subjects) {
  return subjects.size() == 1 && subjects[0].runs.size() == 1;
}

/// For each name that any subject's evaluation has, the first such evaluation.
std::vector<const EvaluationResult*> all_evaluations(const std::vector<Subject>& subjects);

/// The leading predictor among those that every subject with that evaluation has.
PredictorKind shared_predictor(const std::vector<Subject>& subjects, const EvaluationResult& evaluation);
/// A row a subject, with the mean and deviation of each predictor in the terms of that evaluation.
TextTable comparison_table(const std::vector<Subject>& subjects, const EvaluationResult& evaluation);

}  // namespace sidelight
