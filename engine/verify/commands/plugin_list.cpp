#include <algorithm>

#include "base/context.hpp"
#include "base/text.hpp"
#include "experiment/plugin_options.hpp"
#include "manifest/reference.hpp"
#include "verify/child_process.hpp"
#include "verify/commands/commands.hpp"

namespace sidelight {

void list_plugins(const Context& context, const std::string& name) {
  const ContextScope scope(context);
  constexpr unsigned most_seconds = 60;
  const PluginRegistry registry(PluginRegistry::default_folders());
  std::vector<PluginFile> files = registry.files();
  std::ranges::stable_sort(files, {}, [](const PluginFile& file) { return std::tie(file.kind, file.name); });
  std::vector<std::string> names;
  std::vector<std::string> failures = registry.failures();
  for (const PluginFile& file : files) {
    names.push_back(file.name);
    if (!name.empty() && file.name != name) {
      continue;
    }
    const auto describe = [&] {
      const Plugin plugin = load_plugin(file.path);
      return fmt::format("{} {}  ({})\n{}\n", plugin_kind_name(plugin.table->kind), plugin.table->name,
                         file.path.string(), list_options(describe_plugin(plugin)));
    };
    try {
      // In a process of its own, so that a crash in one plugin leaves the others listed.
      say("{}", ChildProcess(describe, most_seconds).result());
    } catch (const Error& reason) {
      failures.push_back(fmt::format("{} cannot be used: {}", file.path.string(), reason.what()));
    }
  }
  warn_of_each(failures);
  if (!name.empty() && std::ranges::count(names, name) == 0) {
    throw InputError("there is no plugin '{}'; {}", name, suggest_name(name, names));
  }
}

}  // namespace sidelight
