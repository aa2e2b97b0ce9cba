#include "cli/command_line.hpp"

#include <span>

#include "base/text.hpp"
#include "cli/commands.hpp"

namespace sidelight {
namespace {

/// Also of a group such as `data`, whose own commands follow its name.
void refuse_unknown_command(const CLI::App& app, std::span<char*> words) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) {
    names.push_back(command->get_name());
  }
  if (words.empty() || names.empty() || words[0][0] == '-') {
    return;
  }
  if (std::ranges::count(names, words[0]) == 0) {
    throw InputError("there is no command '{}'; {}", words[0], suggest_name(words[0], names));
  }
  refuse_unknown_command(*app.get_subcommand(words[0]), words.subspan(1));
}

}  // namespace

void run_command_line(int count, char** arguments, Context& context) {
  CLI::App app("Self-supervised learning on images, with side information.", "sidelight");
  app.require_subcommand(1);
  app.set_version_flag("--version",
                       fmt::format("Sidelight {}, plugin ABI {}", SIDELIGHT_VERSION, plugin_abi_version()));
  app.footer("`sidelight COMMAND --help` has each command's options and an example.");
  // Keeps an example on one line.
  app.get_formatter()->enable_footer_formatting(false);
  Arguments given{context};
  for (const auto add : {add_demo, add_fit, add_check, add_train, add_sweep, add_eval, add_report, add_audit,
                         add_embed, add_predict, add_explain, add_suggest, add_export, add_data, add_plugin,
                         add_schema, add_bench, add_gpu_check}) {
    add(app, given);
  }
  if (count < 2) {
    throw InputError("a command is needed\n{}", app.help());
  }
  name_program(arguments[0]);
  refuse_unknown_command(app, std::span(arguments, count).subspan(1));
  try {
    app.parse(count, arguments);
  } catch (const CLI::Success& request) {
    app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw InputError("{}; see `sidelight {} --help`", error.what(),
                     arguments[1][0] == '-' ? "COMMAND" : arguments[1]);
  }
}

}  // namespace sidelight
