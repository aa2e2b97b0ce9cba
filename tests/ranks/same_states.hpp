#pragma once

#include "program.hpp"

namespace sidelight::testing {

/// Checks each tensor of two runs' checkpoints, and each number of their logs.
void check_states_and_metrics(const fs::path& run, const fs::path& expected, double bound);

}  // namespace sidelight::testing
