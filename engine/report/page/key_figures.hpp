#pragma once

#include "report/page/document.hpp"

namespace sidelight {

/// An evaluation's leading score, and what training and the side images have added to it. Of several
/// subjects, the score is `leader`'s, and the gain is against one that differs only in having no side images.
std::vector<KeyFigure> key_figures(const std::vector<Subject>& subjects, const Subject& leader,
                                   const EvaluationResult& evaluation);

/// From the lowest end of its runs' 95% intervals to the highest. "-" if any has none.
std::string span_of_intervals(const Subject& subject, const EvaluationResult& evaluation,
                              const std::string& predictor);

}  // namespace sidelight
