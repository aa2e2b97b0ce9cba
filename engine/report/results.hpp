// results.json, and the same as a table.
#pragma once

#include "eval/evaluate.hpp"

namespace sidelight {

struct Results {
  std::vector<EvaluationResult> evaluations;
  /// Over all training steps, side rows included; an image counts once, with all of its views.
  double images_per_s = 0;
};

void write_results(const fs::path& file, const Results& results);
Results read_results(const fs::path& file);

/// A header, then a row for each evaluation, with accuracies in percent.
std::vector<std::vector<std::string>> accuracy_table(const Results& results);
std::string format_percent(double fraction);
/// In aligned columns.
std::string format_table(const std::vector<std::vector<std::string>>& rows);

}  // namespace sidelight
