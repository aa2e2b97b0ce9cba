#pragma once

#include "report/page/subject.hpp"

namespace sidelight {

/// The images that the leading predictor got most wrong, by the run's saved predictions. Nothing if it got
/// none wrong, or if they are not on this machine. Throws InputError if a file cannot be read.
std::optional<Plot> plot_worst_images(const RunFolder& run, const EvaluationResult& evaluation,
                                      const Experiment& experiment);

}  // namespace sidelight
