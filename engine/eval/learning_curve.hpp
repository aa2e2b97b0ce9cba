#pragma once

#include "eval/targets.hpp"

namespace sidelight {

/// As Fitted::with_few_labels, from probes with a penalty of 1. The numbers of labels follow `whole_fit_set`,
/// so they are the same for every fold.
std::map<int64_t, Answers> answer_with_few_labels(const FitTask& task, const ImageSet& whole_fit_set,
                                                  const Matrix& queries, const Compute& compute);

}  // namespace sidelight
