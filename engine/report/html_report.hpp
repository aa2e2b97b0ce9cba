#pragma once

#include "report/results.hpp"
#include "train/run_folder.hpp"

namespace sidelight {

/// Writes report.html: one self-contained page with the accuracies, a curve of each metric and the manifest.
void write_html_report(const RunFolder& run, const Results& results);

}  // namespace sidelight
