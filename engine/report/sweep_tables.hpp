#pragma once

#include "experiment/sweep_grid.hpp"
#include "report/csv_table.hpp"
#include "report/page/verdict.hpp"

namespace sidelight {

/// For each cell, evaluation and classifier: the cell's values, and each metric's mean and deviation over the
/// seeds. The chosen cell has its verdict. `subjects` has one for each cell.
std::vector<CsvRow> sweep_summary(const SweepGrid& grid, const std::vector<Subject>& subjects,
                                  const std::vector<Verdict>& verdicts);

}  // namespace sidelight
