#include "cli/commands.hpp"

namespace sidelight {
namespace {

void add_plugin_list(CLI::App& group, Arguments& given) {
  CLI::App& command = add_command(group, "list", "Show each plugin with its options, defaults and help",
                                  "plugin list my_idea");
  command.add_option("NAME", given.name, "Only this one");
  command.callback([&] { load_checks().list_plugins(given.context, given.name); });
}

void add_plugin_new(CLI::App& group, Arguments& given) {
  auto& kind = given.keep<std::string>();
  CLI::App& command = add_command(group, "new", "Write a folder with a working plugin to start from",
                                  "plugin new method my_idea");
  command.add_option("KIND", kind, "What it is")
      ->required()
      ->check(CLI::IsMember({"method", "encoder", "regularizer"}));
  command.add_option("NAME", given.name, "Of the plugin, and of the folder")->required();
  command.callback([&] {
    new_plugin(given.context, kind, given.name);
    say("Wrote {0}/{0}.cpp, a manifest, a CMakeLists.txt and some images to try it on. Next:\n\n"
        "  cd {0}\n"
        "  cmake -S . -B build && cmake --build build\n"
        "  sidelight plugin check build/{0}.so\n"
        "  SIDELIGHT_PLUGINS=build sidelight train {0}.toml --out run",
        given.name);
  });
}

void add_plugin_check(CLI::App& group, Arguments& given) {
  CLI::App& command =
      add_command(group, "check", "Test a plugin's gradients, backends, ranks, resuming and learning",
                  "plugin check build/my_idea.so --set method.temperature=0.5");
  command.add_option("FILE", given.name, "The built plugin")->required();
  add_overrides(command, given);
  add_device_options(command, given);
  command.callback([&] { load_checks().check_plugin(given.context, given.name, given.manifest.overrides); });
}

}  // namespace

void add_plugin(CLI::App& app, Arguments& given) {
  CLI::App& group =
      *add_command(app, "plugin", "List, start and check plugins", "plugin list").require_subcommand(1);
  for (const auto add : {add_plugin_list, add_plugin_new, add_plugin_check}) {
    add(group, given);
  }
}

}  // namespace sidelight
