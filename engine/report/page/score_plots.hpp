#pragma once

#include "report/page/subject.hpp"

namespace sidelight {

/// A bar for each subject, and one for the first's untrained encoder if it was trained.
Plot plot_scores(const std::vector<Subject>& subjects, const EvaluationResult& evaluation);

/// The confusion matrix and the ROC curves of a subject's leading classifier, as far as its files allow.
std::vector<Plot> plot_mistakes(const Subject& subject, const EvaluationResult& evaluation, bool is_named);

/// Each metric of each classifier, with and without any training and any lens.
TextTable metric_table(const EvaluationResult& evaluation, bool was_trained);

/// The leading classifier's metrics for each class.
TextTable class_table(const EvaluationResult& evaluation);

}  // namespace sidelight
