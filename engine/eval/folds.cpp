#include "eval/folds.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "base/random.hpp"

namespace sidelight {

Integers assign_folds(const Integers& groups, const Truths& truths, int64_t folds) {
  // By class.
  using Counts = std::map<int64_t, double>;
  constexpr int64_t no_label = -1;
  const int64_t group_count = std::ranges::max(groups) + 1;
  std::vector<Counts> of_group(group_count);
  Integers group_sizes(group_count);
  Counts totals;
  for (size_t image = 0; image < groups.size(); ++image) {
    ++group_sizes[groups[image]];
    for (const int64_t label : truths[image].empty() ? Integers{no_label} : truths[image]) {
      ++of_group[groups[image]][label];
      ++totals[label];
    }
  }

  // The largest groups first, each to the fold that has least of its classes so far.
  Integers order = Random(0, "folds").permutation(group_count);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t group) { return group_sizes[group]; });
  std::vector<Counts> of_fold(folds);
  Integers fold_sizes(folds);
  Integers fold_of_group(group_count);
  for (const int64_t group : order) {
    const auto crowding = [&](int64_t fold) {
      double overlap = 0;
      for (const auto& [label, count] : of_group[group]) {
        overlap += count * of_fold[fold][label] / (totals[label] * totals[label]);
      }
      return std::pair(overlap, fold_sizes[fold]);
    };
    int64_t best = 0;
    for (int64_t fold = 1; fold < folds; ++fold) {
      best = crowding(fold) < crowding(best) ? fold : best;
    }
    fold_of_group[group] = best;
    fold_sizes[best] += group_sizes[group];
    for (const auto& [label, count] : of_group[group]) {
      of_fold[best][label] += count;
    }
  }
  return select_items(fold_of_group, groups);
}

Integers assign_folds(const ImageSet& images, int64_t folds) {
  return assign_folds(number_groups(images), Classes::of_fit_set(images).number(images), folds);
}

namespace {

/// The same for the same images, however they are listed and labelled.
Integers blind_folds(const SetPart& fit, int64_t folds) {
  const Integers groups = number_groups(*fit.images);
  std::vector<uint64_t> hashes(std::ranges::max(groups) + 1);
  for (size_t image = 0; image < groups.size(); ++image) {
    hashes[groups[image]] += fit.marks[image].pixels;
  }
  Integers order(hashes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int64_t group) { return hashes[group]; });
  Integers ranks(order.size());
  for (int64_t rank = 0; rank < std::ssize(order); ++rank) {
    ranks[order[rank]] = rank;
  }
  return assign_folds(select_items(ranks, groups), Truths(groups.size()), folds);
}

/// Whether each fold leaves ten images of each class to fit on, or else half of them.
bool spares_each_class(const Integers& assignment, const Truths& truths) {
  std::map<int64_t, int64_t> totals;
  std::map<std::pair<int64_t, int64_t>, int64_t> inside;
  for (size_t image = 0; image < truths.size(); ++image) {
    for (const int64_t label : truths[image]) {
      ++totals[label];
      ++inside[{label, assignment[image]}];
    }
  }
  return std::ranges::all_of(inside, [&](const auto& entry) {
    const int64_t total = totals[entry.first.first];
    return 2 * (total - entry.second) >= std::min<int64_t>(total, 20);
  });
}

}  // namespace

Integers assign_folds(const SetPart& fit, const EvaluationSettings& evaluation) {
  const Truths truths = evaluation.kind == &usual_evaluation_kind()
                            ? Classes::of_fit_set(*fit.images).number(*fit.images)
                            : Truths(fit.rows.size());
  if (evaluation.has_stable_folds) {
    if (Integers blind = blind_folds(fit, evaluation.folds); spares_each_class(blind, truths)) {
      return blind;
    }
  }
  return assign_folds(number_groups(*fit.images), truths, evaluation.folds);
}

Integers fold_rows(const Integers& assignment, int64_t fold, bool is_inside) {
  Integers rows;
  for (int64_t row = 0; row < std::ssize(assignment); ++row) {
    if ((assignment[row] == fold) == is_inside) {
      rows.push_back(row);
    }
  }
  return rows;
}

namespace {

Integers rows_apart_from(const Integers& assignment, int64_t fold, const Marks& marks) {
  const HeldOutRows scored(select_items(marks, fold_rows(assignment, fold, /*is_inside=*/true)));
  Integers rows = fold_rows(assignment, fold, /*is_inside=*/false);
  std::erase_if(rows, [&](int64_t row) { return !scored.admits(marks[row]); });
  return rows;
}

}  // namespace

std::vector<InnerFold> inner_folds(const ImageSet& images, const Truths& truths) {
  constexpr int64_t count = 3;
  const Integers assignment = assign_folds(number_groups(images), truths, count);
  const Marks marks = marks_of(images);
  std::vector<InnerFold> folds;
  folds.reserve(count);
  for (int64_t fold = 0; fold < count; ++fold) {
    folds.push_back(
        {fold_rows(assignment, fold, /*is_inside=*/true), rows_apart_from(assignment, fold, marks)});
  }
  std::erase_if(folds, [](const InnerFold& fold) { return fold.held_out.empty() || fold.fitted.empty(); });
  return folds;
}

Integers rows_to_fit_on(const Integers& assignment, int64_t fold, const Marks& marks) {
  Integers rows = rows_apart_from(assignment, fold, marks);
  if (rows.empty()) {
    throw InputError("each patch overlaps one of fold {}, so none is left to fit on; use a smaller `patch`",
                     fold);
  }
  return rows;
}

}  // namespace sidelight
