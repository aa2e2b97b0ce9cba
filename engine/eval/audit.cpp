#include "eval/audit.hpp"

#include <algorithm>
#include <numeric>

#include "eval/folds.hpp"
#include "eval/knn.hpp"
#include "eval/linear_probe.hpp"
#include "experiment/label_checks.hpp"

namespace sidelight {
namespace {

constexpr int64_t audit_folds = 5;
constexpr int64_t most_fitted_side_images = 20'000;
constexpr int64_t main_class = 0;
constexpr int64_t side_class = 1;

Labelled both_sets(const Matrix& main, const Matrix& side) {
  Labelled both{{.features = main}, Truths(main.rows, {main_class})};
  both.features.values.insert(both.features.values.end(), side.values.begin(), side.values.end());
  both.features.rows += side.rows;
  both.truths.resize(both.features.rows, {side_class});
  return both;
}

Integers fold_of_each(const ImageSet& side) {
  Integers groups = number_groups(side);
  if (std::ranges::max(groups) == 0) {
    std::iota(groups.begin(), groups.end(), 0);
  }
  return assign_folds(groups, Truths(groups.size()), audit_folds);
}

}  // namespace

Numbers likeness_to_main(const Encoded& main, const Encoded& side, const Compute& compute) {
  if (side.features.rows < 2) {
    throw InputError("data.side has one image, and there is nothing to rank it against");
  }
  const Classes classes{.names = {"main", "side"}, .known = 2};
  const ClassifierSettings settings{
      .is_balanced = true, .linear = {.epochs = 200}, .knn = {.neighbours = 50}};
  const Integers assignment = fold_of_each(*side.images);
  Numbers scores(side.features.rows);
  for (const int64_t fold : std::set(assignment.begin(), assignment.end())) {
    const Integers others = fold_rows(assignment, fold, /*is_inside=*/false);
    Integers places = Random(0, "audit").permutation(std::ssize(others));
    places.resize(std::min(std::ssize(places), most_fitted_side_images));
    const Labelled fit = both_sets(main.features, side.features.select(select_items(others, places)));
    const FitTask task(settings, classes, fit, nullptr, 0);

    const Integers rows = fold_rows(assignment, fold, /*is_inside=*/true);
    const Matrix queries = side.features.select(rows);
    const ClassScores linear = fit_probe(task, compute)[0].head.probabilities(queries, compute);
    const ClassScores near =
        knn_probabilities(fit.features, fit.truths, classes, task.weights, queries, settings.knn, compute);
    for (size_t place = 0; place < rows.size(); ++place) {
      scores[rows[place]] = (linear[place][main_class] + near[place][main_class]) / 2;
    }
  }
  return scores;
}

}  // namespace sidelight
