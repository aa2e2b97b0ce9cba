#include "base/context.hpp"
#include "base/text.hpp"
#include "verify/commands/commands.hpp"
#include "verify/plugin/plugin_checks.hpp"

namespace sidelight {

void check_plugin(const Context& context, const fs::path& file, const Overrides& overrides) {
  const ContextScope scope(context);
  const Trial trial(file, overrides, context.device, context.threads);
  say("Checking {}", trial.summary());
  std::vector<std::string> failed;
  for (const PluginCheck& check : plugin_checks()) {
    CheckOutcome outcome;
    try {
      outcome = check.run(trial);
    } catch (const Error& fault) {
      outcome = {false, fault.what()};
      // Its further lines are about the trial's own run folder, which is about to be removed.
      if (outcome.detail.starts_with("training diverged")) {
        outcome.detail =
            outcome.detail.substr(0, outcome.detail.find('\n')) + " `train --debug` names the op.";
      }
    }
    say("  {:<14} {:<6} {}", check.name, outcome.passes ? "ok" : "FAIL", outcome.detail);
    if (!outcome.passes) {
      failed.emplace_back(check.name);
    }
  }
  if (!failed.empty()) {
    throw Error("{} failed: {}", file.string(), join(failed));
  }
  say("All checks passed.");
}

}  // namespace sidelight
