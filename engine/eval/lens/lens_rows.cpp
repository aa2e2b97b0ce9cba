#include "eval/lens/lens_rows.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/random.hpp"
#include "eval/folds.hpp"
#include "experiment/held_out_rows.hpp"

namespace sidelight {
namespace {

struct LensChoice {
  LensRows rows;
  HeldOutRows held_out;
};

/// Of the readable images, in their order.
std::vector<RowMarks> read_marks(UnreadableImages& reader, int threads) {
  const std::vector<size_t> hashes = hash_pixels(reader, threads);
  std::vector<RowMarks> marks;
  for (int64_t row = 0; row < std::ssize(hashes); ++row) {
    if (hashes[row] != 0) {
      marks.emplace_back(reader.set(), row, hashes[row]);
    }
  }
  return marks;
}

std::vector<LensChoice> hold_out_scored_rows(const Experiment& experiment, int threads) {
  std::vector<LensChoice> lenses(1);
  for (const EvaluationSettings& evaluation : experiment.evaluations) {
    const bool has_folds = evaluation.folds > 0;
    UnreadableImages& scored = experiment.data.unreadable(has_folds ? evaluation.fit : evaluation.score);
    const std::vector<RowMarks> marks = read_marks(scored, threads);
    const Integers folds = has_folds ? assign_folds(*scored.readable_part(), evaluation.folds) : Integers();
    const size_t first_fold = lenses.size();
    lenses.resize(first_fold + evaluation.folds, {{evaluation.name}});
    for (int64_t row = 0; row < std::ssize(marks); ++row) {
      lenses[has_folds ? first_fold + folds[row] : 0].held_out.add(marks[row], row);
    }
  }
  return lenses;
}

/// Gives each lens's list the first `most` readable rows that the lens may see, in one random order. So the
/// lists overlap as far as they can, and none depends on the others.
void admit_rows(std::vector<LensChoice>& lenses, Integers LensRows::* list, UnreadableImages& reader,
                int64_t most, int threads) {
  constexpr int64_t block = 256;
  const Integers order = Random(0, "the lens's sample").permutation(reader.set().size());
  const auto wants_more = [&](const LensChoice& lens) { return std::ssize(lens.rows.*list) < most; };
  for (int64_t first = 0; first < std::ssize(order) && std::ranges::any_of(lenses, wants_more);
       first += block) {
    const auto rows = std::span(order).subspan(first, std::min(block, std::ssize(order) - first));
    const std::vector<size_t> hashes = hash_pixels(reader, rows, threads);
    for (size_t place = 0; place < rows.size(); ++place) {
      const RowMarks marks(reader.set(), rows[place], hashes[place]);
      for (LensChoice& lens : lenses) {
        if (hashes[place] != 0 && wants_more(lens) && lens.held_out.admits(marks)) {
          (lens.rows.*list).push_back(rows[place]);
        }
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
  std::vector<LensChoice> lenses = hold_out_scored_rows(experiment, threads);
  const int64_t sampled = experiment.lens->has_finder ? sample_size : 0;
  admit_rows(lenses, &LensRows::side, experiment.data.unreadable("side"), INT64_MAX, threads);
  admit_rows(lenses, &LensRows::main_sample, experiment.data.unreadable("main"), sampled, threads);
  std::vector<LensRows> chosen;
  for (LensChoice& lens : lenses) {
    LensRows& rows = lens.rows;
    need_enough_rows(experiment, rows);
    rows.side_sample.assign(rows.side.begin(), rows.side.begin() + std::min(sampled, std::ssize(rows.side)));
    std::ranges::sort(rows.side);
    chosen.push_back(std::move(rows));
  }
  return chosen;
}

}  // namespace sidelight
