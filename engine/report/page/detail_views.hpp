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

std::vector<DetailTable> detail_tables(const EvaluationResult& evaluation);

}  // namespace sidelight
