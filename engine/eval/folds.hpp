#pragma once

#include "eval/labels.hpp"
#include "experiment/evaluation_rows.hpp"

namespace sidelight {

/// For each image, its fold. A group stays whole, and each fold gets about the same share of each class.
/// The folds are the same in every run. `groups` numbers each image's from 0 on.
Integers assign_folds(const Integers& groups, const Truths& truths, int64_t folds);
/// The same by a set's own groups and labels.
Integers assign_folds(const ImageSet& images, int64_t folds);
/// Those of an evaluation's fit set.
Integers assign_folds(const SetPart& fit, const EvaluationSettings& evaluation);

/// The images in that fold, or those outside it.
Integers fold_rows(const Integers& assignment, int64_t fold, bool is_inside);
/// Those outside it, less any region that overlaps one inside.
Integers rows_to_fit_on(const Integers& assignment, int64_t fold, const Marks& marks);

struct InnerFold {
  Integers held_out;
  Integers fitted;
};

/// Up to three folds of a fit set, for whatever is chosen or watched without `validate`. None is empty on
/// either side, so a set of one group has none.
std::vector<InnerFold> inner_folds(const ImageSet& images, const Truths& truths);

}  // namespace sidelight
