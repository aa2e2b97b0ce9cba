// Figures as text, for the terminal and for pages.
#pragma once

#include "report/results.hpp"

namespace sidelight {

/// The first row is the header.
using TextTable = std::vector<std::vector<std::string>>;

/// "-" for NaN.
std::string format_percent(double fraction);

/// Such as "40.0% ± 1.5", or without the deviation for one value.
std::string format_mean(const Numbers& fractions);

/// Such as "38.1 to 41.9", in percent. "-" if there is none.
std::string format_interval(const Scores& scores, const std::string& metric);

/// Such as "kNN" for "knn".
std::string classifier_title(const std::string& classifier);

/// Those that an evaluation has, the leading one first.
std::vector<std::string> classifiers_of(const EvaluationResult& evaluation);

/// A row for each classifier of each evaluation, with that evaluation's metric.
TextTable score_table(const Results& results);

/// In aligned columns.
std::string format_table(const TextTable& rows);

}  // namespace sidelight
