// Tracing a method as the program loads it, with its modules' outputs replaced by a case's tensors.
#pragma once

#include "plugin_options.hpp"

namespace sidelight::testing {

/// By module path, what its calls give, in order.
using Replacements = std::map<std::string, Tensors>;

/// Traces the last step of a run. Fails the test unless each replacement is used exactly once.
StepTrace trace_replacing(GoldenCase& golden, const Experiment& experiment, const Replacements& replacements);

/// The loss term or metric of that name.
Tensor scalar_named(const StepTrace& step, const std::string& name);

/// For a case of consecutive steps: runs the graph on each entry along the first axis of `inputs`, and checks
/// the outputs and `states` (from a key of the case to a state's name) of all steps.
void check_steps(GoldenCase& golden, const std::vector<std::string>& inputs,
                 const std::map<std::string, std::string>& states);

}  // namespace sidelight::testing
