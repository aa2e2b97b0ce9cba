#include "eval/lens/lens_rows.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "eval/cached_set.hpp"
#include "eval/evaluator.hpp"
#include "eval/folds.hpp"
#include "experiment/evaluation_rows.hpp"

namespace sidelight {
namespace {

struct LensChoice {
  LensRows rows;
  Marks held_out;
};

std::vector<LensChoice> hold_out_scored_rows(const Experiment& experiment, int threads) {
  std::vector<LensChoice> lenses(1);
  for (const EvaluationSettings& evaluation : experiment.evaluations) {
    const bool has_folds = evaluation.folds > 0;
    if (has_folds && !evaluator_of(evaluation).uses_features()) {
      continue;
    }
    const EvaluationRows rows = choose_evaluation_rows(experiment, evaluation, threads);
    const SetPart& scored = has_folds ? rows.fit : rows.score;
    const Integers folds = has_folds ? assign_folds(scored, evaluation) : Integers();
    const size_t first_fold = lenses.size();
    lenses.resize(first_fold + evaluation.folds, {{evaluation.name}});
    for (size_t row = 0; row < scored.marks.size(); ++row) {
      lenses[has_folds ? first_fold + folds[row] : 0].held_out.push_back(scored.marks[row]);
    }
  }
  return lenses;
}

/// Gives each lens's list the first `most` readable rows that the lens may see, in the order of their hashes.
/// So the lists overlap as far as they can, and none depends on the others.
void admit_rows(std::vector<LensChoice>& lenses, Integers LensRows::* list, const DataSets& data,
                const std::string& set, int64_t most, int threads) {
  if (most == 0) {
    return;
  }
  const Marks marks = marks_of(*data.open(set), data.pixel_hashes(set, threads));
  const Integers order = CachedSet(data, set, threads).rows();
  for (LensChoice& lens : lenses) {
    const HeldOutRows held_out(lens.held_out);
    for (const int64_t row : order) {
      if (std::ssize(lens.rows.*list) < most && held_out.admits(marks[row])) {
        (lens.rows.*list).push_back(row);
      }
    }
  }
}

void need_enough_rows(const Experiment& experiment, const LensRows& rows) {
  const std::string scored =
      rows.evaluation.empty() ? "an evaluation's `score` set" : "a fold of eval." + rows.evaluation;
  const std::string rule = "it may see no image of " + scored + ", nor any copy of one or image of its group";
  if (rows.side.size() < 2) {
    experiment.settings().refuse(
        "lens",
        fmt::format("needs at least 2 side images, and has {}: {}; add side images that are none of those",
                    rows.side.size(), rule));
  }
  if (experiment.lens->has_finder && rows.main_sample.empty()) {
    experiment.settings().refuse(
        "lens",
        fmt::format("has no main image to train its finder on: {}; score with `folds` or on another set, "
                    "or set lens.finder = false",
                    rule));
  }
}

}  // namespace

std::vector<LensRows> choose_lens_rows(const Experiment& experiment, int64_t sample_size, int threads) {
  // These tell what is usual well enough, and the rest need not be encoded twice.
  constexpr int64_t most_main_images = 256;
  std::vector<LensChoice> lenses = hold_out_scored_rows(experiment, threads);
  const int64_t sampled = experiment.lens->has_finder ? sample_size : 0;
  admit_rows(lenses, &LensRows::side, experiment.data, experiment.lens->set,
             experiment.lens->set == "side" ? INT64_MAX : most_main_images, threads);
  admit_rows(lenses, &LensRows::main_sample, experiment.data, "main", sampled, threads);
  std::vector<LensRows> chosen;
  for (LensChoice& lens : lenses) {
    LensRows& rows = lens.rows;
    need_enough_rows(experiment, rows);
    rows.side_sample.assign(rows.side.begin(), rows.side.begin() + std::min(sampled, std::ssize(rows.side)));
    chosen.push_back(std::move(rows));
  }
  return chosen;
}

}  // namespace sidelight
