#include "cli/commands.hpp"

namespace sidelight {
namespace {

std::string with_plugins_in(const fs::path& folder, const CommandWords& words) {
  return fmt::format("SIDELIGHT_PLUGINS={} {}", shell_word(folder.string()), command_of(words));
}

/// `plugin new` leaves NAME.toml beside the folder that NAME.so is built in.
void propose_trial(const fs::path& plugin) {
  const fs::path folder = plugin.has_parent_path() ? plugin.parent_path() : ".";
  const fs::path manifest = (folder / ".." / plugin.filename()).replace_extension(".toml").lexically_normal();
  if (fs::exists(manifest)) {
    say_next_lines("train with it",
                   {with_plugins_in(folder, {"train", manifest, "--out", run_folder_for(manifest)})});
  } else {
    say_next_lines("see its options for a manifest", {with_plugins_in(folder, {"plugin", "list"})});
  }
}

void add_plugin_list(CLI::App& group, Arguments& given) {
  CLI::App& command = add_command(group, "list", "Show each plugin with its options, defaults and help",
                                  "plugin list my_idea");
  command.add_option("NAME", given.name, "Only this one");
  command.callback([&] {
    load_checks().list_plugins(given.context, given.name);
    say_next("start a plugin of your own", {"plugin", "new", "method", "my_idea"});
  });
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
    const std::string& name = given.name;
    say("Wrote {0}/{0}.cpp, a manifest, a CMakeLists.txt and some images to try it on.", name);
    say_next_lines("build it, check it and train with it",
                   {fmt::format("cmake -S {0} -B {0}/build && cmake --build {0}/build", name),
                    command_of({"plugin", "check", fmt::format("{0}/build/{0}.so", name)}),
                    with_plugins_in(name + "/build", {"train", fmt::format("{0}/{0}.toml", name), "--out",
                                                      run_folder_for(name)})});
  });
}

void add_plugin_check(CLI::App& group, Arguments& given) {
  CLI::App& command =
      add_command(group, "check", "Test a plugin's gradients, backends, ranks, resuming and learning",
                  "plugin check build/my_idea.so --set method.temperature=0.5");
  command.add_option("FILE", given.name, "The built plugin")->required();
  add_overrides(command, given);
  add_device_options(command, given);
  command.callback([&] {
    load_checks().check_plugin(given.context, given.name, given.manifest.overrides);
    propose_trial(given.name);
  });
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
