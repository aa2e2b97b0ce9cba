// For those who write plugins or try a backend.
#pragma once

#include <optional>

#include "api/inputs.hpp"

namespace sidelight {

class Plan;

int plugin_abi_version();

/// Writes the folder `name`, with a working plugin of that kind to start from.
void new_plugin(const Context& context, const std::string& kind, const std::string& name);

struct BenchRequest {
  /// Without a file, typical calls are timed.
  ManifestSource manifest;
  Destination out;
  int64_t steps = 10;
  bool only_steps = false;
};

struct BackendCheckRequest {
  /// Only the checks whose names hold it run.
  std::string filter;
  bool only_small = false;
  /// For the manifests of the checks at real sizes.
  Overrides overrides;
  unsigned check_seconds = 60;
  std::optional<unsigned> total_seconds;
  /// Its path may be empty.
  Destination record;
};

/// The functions of engine/verify. They give their results to the Context's output, and throw Error if a
/// check fails. All but the first three fork, so the process must have no other threads and no GPU open.
struct Checks {
  void (*check_plan_once)(Plan& plan);
  void (*bench)(const Context& context, const BenchRequest& request);
  void (*compare_benchmarks)(const Context& context, const std::vector<fs::path>& files);
  void (*check_backend)(const Context& context, const BackendCheckRequest& request);
  void (*check_plugin)(const Context& context, const fs::path& file, const Overrides& overrides);
  /// `name` may be empty for all.
  void (*list_plugins)(const Context& context, const std::string& name);
  void (*write_schema)(const Context& context, bool as_markdown);
};

/// Opens their module, which a run on a CPU never needs.
const Checks& load_checks();

}  // namespace sidelight
