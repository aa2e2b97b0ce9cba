// What `gpu-check` runs. Listing checks opens no backend.
#pragma once

#include "base/files.hpp"
#include "runtime/backend.hpp"
#include "verify/finding.hpp"

namespace sidelight {

/// How a GPU must compute a check's attention.
enum class AttentionRoute { either, fused, unfused };

struct Check {
  /// Such as "op small relu, f32". Checks of one kind agree up to the first comma.
  std::string name;
  /// f32, or bf16.
  DType precision;
  std::function<Finding(Backend&)> run;
  AttentionRoute attention = AttentionRoute::either;
  /// A switch that is off while it runs (runtime/switches.hpp). Such a check is only for a GPU.
  std::string disabled;
  /// Whether it needs the device's memory and the host's cores to itself.
  bool runs_alone = false;
};

/// Each op case, forward and backward, and the optimisers' updates.
std::vector<Check> op_checks();
/// A few training steps on that backend against the same on `reference`, each from the same states.
Finding compare_steps(const fs::path& manifest, DType precision, Backend& backend);

/// That for each manifest in lib/sidelight/checks.
std::vector<Check> step_checks();
/// For each manifest in lib/sidelight/checks/real: each call that a GPU gives to a library, and the replay of
/// a whole step, against the cpu backend with that many threads. Each override is KEY=VALUE.
std::vector<Check> real_size_checks(const std::string& filter, const std::vector<std::string>& overrides,
                                    int threads);

/// The manifests in a folder of lib/sidelight, in order. Throws Error if there are none.
std::vector<fs::path> manifests_to_check(const fs::path& inner_folder);

}  // namespace sidelight
