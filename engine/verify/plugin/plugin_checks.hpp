// What `plugin check` runs.
#pragma once

#include <span>

#include "verify/plugin/trial.hpp"

namespace sidelight {

struct CheckOutcome {
  bool passes = false;
  /// What was measured, and on a failure what to look for.
  std::string detail;
};

struct PluginCheck {
  const char* name;
  /// Throws Error if the plugin fails or crashes in it.
  CheckOutcome (*run)(const Trial& trial);
};

std::span<const PluginCheck> plugin_checks();

}  // namespace sidelight
