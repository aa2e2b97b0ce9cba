#pragma once

#include "report/page/subject.hpp"

namespace sidelight {

/// A paragraph for a paper, about `leader`, which must have results. It has only what the run has recorded,
/// and no path, and no name of an image, a group or a class.
std::string methods_paragraph(const std::vector<Subject>& subjects, const Subject& leader);

}  // namespace sidelight
