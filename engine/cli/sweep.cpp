#include "cli/commands.hpp"

namespace sidelight {

void add_sweep(CLI::App& app, Arguments& given) {
  CLI::App& command = add_command(
      app, "sweep", "Train a grid of values and seeds; without one, compare baseline, naive and side",
      "sweep polyps.toml --out runs/ratios --set 'sweep.data.side.ratio=[0.125, 0.25]'");
  add_manifest_options(command, given);
  add_out(command, given, "DIR", "For the runs, the table and the report");
  add_device_options(command, given);
  add_force(command, given);
  command.callback([&] {
    if (const std::optional<Run> chosen = sweep(given.context, given.manifest, given.out)) {
      propose_use(*chosen);
    }
  });
}

}  // namespace sidelight
