#include "cli/commands.hpp"

namespace sidelight {

void add_schema(CLI::App& app, Arguments& given) {
  auto& as_markdown = given.keep<bool>();
  CLI::App& command =
      add_command(app, "schema", "Print a JSON schema of manifests, with the plugins at hand, for editors",
                  "schema > sidelight.schema.json");
  command.add_flag("--markdown", as_markdown, "Print the same as a reference to read");
  command.callback([&] { load_checks().write_schema(given.context, as_markdown); });
}

}  // namespace sidelight
