// What `gpu-check` runs.
#pragma once

#include "base/files.hpp"
#include "runtime/backend.hpp"
#include "verify/finding.hpp"

namespace sidelight {

struct Check {
  /// Such as "op small relu, f32".
  std::string name;
  /// f32, or bf16.
  DType precision;
  std::function<Finding(Backend&)> run;
};

/// Each op case, forward and backward, and the optimisers' updates. Listing them opens no backend.
std::vector<Check> op_checks();
/// A few training steps on that backend against the same on `reference`, each from the same states.
Finding compare_steps(const fs::path& manifest, DType precision, Backend& backend);

/// That for each manifest in lib/sidelight/checks.
std::vector<Check> step_checks();

}  // namespace sidelight
