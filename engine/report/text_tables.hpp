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
std::string format_interval(const Scores& scores, const std::string& metric, bool is_error = false);

/// A row for each predictor of each evaluation, with that evaluation's metric.
TextTable score_table(const Results& results);

/// In aligned columns.
std::string format_table(const TextTable& rows);

}  // namespace sidelight
