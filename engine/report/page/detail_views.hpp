// How the report shows an evaluation's details.
#pragma once

#include "report/page/plot.hpp"
#include "report/text_tables.hpp"

namespace sidelight {

/// The learning curve and the calibration, as far as it has those.
std::vector<Plot> plot_details(const EvaluationResult& evaluation);

struct DetailTable {
  std::string title;
  /// How to read it.
  std::string note;
  TextTable rows;
};

/// Nothing if the evaluation has no detail of that name.
std::optional<DetailTable> detail_table(const EvaluationResult& evaluation, const std::string& name);

/// These two need the detail `by_value`. The worst value comes first.
TextTable subgroup_table(const EvaluationResult& evaluation);
Plot plot_subgroups(const EvaluationResult& evaluation);

}  // namespace sidelight
