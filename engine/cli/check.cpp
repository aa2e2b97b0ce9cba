#include "cli/commands.hpp"

namespace sidelight {

void add_check(CLI::App& app, Arguments& given) {
  CLI::App& command = add_command(
      app, "check", "Validate a manifest; print data counts, parameters and memory", "check polyps.toml");
  add_manifest_options(command, given);
  add_device_options(command, given);
  command.callback([&] {
    const Facts facts = check(given.context, given.manifest);
    say("{} is valid.", given.manifest.file.string());
    for (const auto& [subject, description] : facts) {
      say("  {:<12} {}", subject, description);
    }
    propose_training(given.manifest);
  });
}

}  // namespace sidelight
