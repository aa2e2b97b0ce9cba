#include "manifest/schema.hpp"

#include <algorithm>

#include "base/context.hpp"
#include "experiment/engine_keys.hpp"
#include "experiment/plugin_options.hpp"
#include "manifest/reference.hpp"
#include "verify/child_process.hpp"
#include "verify/commands/commands.hpp"

namespace sidelight {

void write_manifest_schema(const Context& context, bool as_markdown) {
  const ContextScope scope(context);
  constexpr unsigned most_seconds = 60;
  const PluginRegistry registry(PluginRegistry::default_folders());
  std::vector<PluginDescription> plugins;
  for (const PluginFile& file : registry.files()) {
    const auto describe = [&] { return describe_plugin(load_plugin(file.path)); };
    try {
      // First where a crash does no harm.
      ChildProcess([&] { return describe().name; }, most_seconds).result();
      plugins.push_back(describe());
    } catch (const Error& reason) {
      remark("warning: {} is left out: {}", file.path.string(), reason.what());
    }
  }
  std::ranges::sort(plugins, {},
                    [](const PluginDescription& plugin) { return std::tie(plugin.kind, plugin.name); });
  std::string text = (as_markdown ? write_reference : write_schema)(engine_keys(), plugins);
  text.erase(text.find_last_not_of('\n') + 1);
  say("{}", text);
}

}  // namespace sidelight
