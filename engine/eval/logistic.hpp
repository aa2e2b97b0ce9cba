// Logistic regression on features as they are given, and the choice of its penalty.
#pragma once

#include "eval/linear_head.hpp"
#include "eval/targets.hpp"

namespace sidelight {

struct FittedProbe {
  LinearHead head;
  Selection selection;
};

/// A penalty as a weight decay against the mean loss.
double decay_of(double penalty, const FitTask& task);

Integers all_rows(int64_t count);

/// Adds the loss of a batch of "features" as an output, and returns the gradients by state.
std::map<std::string, Tensor> trace_gradients(Tracer& tracer, const FitTask& task, const LinearHead& head,
                                              int64_t rows);

/// By L-BFGS. `prepared` stands for the fit set's features.
LinearHead fit_regression(const FitTask& task, const Matrix& prepared, double penalty,
                          const Compute& compute);

/// Only as well as it takes to compare its score with others.
LinearHead fit_roughly(const FitTask& task, const Matrix& prepared, double penalty, const Compute& compute);

/// The first with the penalty that has the least loss on the validation set, whose features are `validation`,
/// or else on folds of the fit set.
FittedProbe choose_regression(const FitTask& task, const Matrix& prepared, const Matrix& validation,
                              const Compute& compute);

}  // namespace sidelight
