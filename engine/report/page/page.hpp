#pragma once

#include "report/page/subject.hpp"

namespace sidelight {

/// A page shows the curves and matrices of this many subjects, and the scores of all.
constexpr size_t most_detailed_subjects = 10;

fs::path plots_folder(const fs::path& page);

bool is_report(const fs::path& file);
/// With its plots. Files that are not ours stay.
void remove_report(const fs::path& file);

/// Writes one self-contained page, and each of its plots as SVG and CSV into the folder NAME-plots beside it.
void write_report(const fs::path& file, const std::string& title, const std::vector<Subject>& subjects);

}  // namespace sidelight
