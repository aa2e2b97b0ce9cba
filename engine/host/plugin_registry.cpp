#include "host/plugin_registry.hpp"

#include <fmt/format.h>

#include <array>
#include <cstdlib>
#include <set>
#include <sstream>

#include "base/error.hpp"
#include "base/shared_library.hpp"
#include "base/text.hpp"

namespace sidelight {
namespace {

constexpr std::array kind_names{"method", "encoder", "regularizer"};

/// The table as it was in the first version of this ABI. Later fields must be checked against its size.
constexpr size_t least_table_size = offsetof(sl_plugin, destroy) + sizeof(sl_plugin::destroy);

}  // namespace

const char* plugin_kind_name(int32_t kind) {
  return kind_names.at(kind);
}

std::string Plugin::describe() const {
  return fmt::format("the {} {} ({})", plugin_kind_name(table->kind), table->name, file.string());
}

std::vector<fs::path> PluginRegistry::default_folders() {
  std::vector<fs::path> folders{library_folder() / "plugins"};
  const char* variable = std::getenv("SIDELIGHT_PLUGINS");
  std::istringstream listed(variable == nullptr ? "" : variable);
  for (std::string folder; std::getline(listed, folder, ':');) {
    if (!folder.empty()) {
      folders.emplace_back(folder);
    }
  }
  return folders;
}

PluginRegistry::PluginRegistry(const std::vector<fs::path>& folders) {
  std::set<fs::path> files;
  for (const fs::path& folder : folders) {
    try {
      for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
        if (entry.path().extension() == ".so") {
          files.insert(fs::weakly_canonical(entry.path()));
        }
      }
    } catch (const fs::filesystem_error& error) {
      failures_.push_back(fmt::format("cannot list {}: {}", folder.string(), error.code().message()));
    }
  }
  for (const fs::path& file : files) {
    try {
      load(file);
    } catch (const InputError& error) {
      failures_.emplace_back(error.what());
    }
  }
}

void PluginRegistry::load(const fs::path& file) {
  const sl_plugin* table = reinterpret_cast<sl_entry_point*>(load_function(file, SL_ENTRY_POINT))();
  if (table != nullptr && table->abi_version != SL_ABI_VERSION) {
    throw InputError("{} was built for plugin ABI {}, and this program has ABI {}; rebuild it", file.string(),
                     table->abi_version, SL_ABI_VERSION);
  }
  if (table == nullptr || table->size < least_table_size || table->name == nullptr || table->kind < 0 ||
      table->kind >= std::ssize(kind_names)) {
    throw InputError("{} does not describe a plugin; rebuild it with this program's SDK", file.string());
  }
  plugins_.push_back({table, file});
}

const Plugin& PluginRegistry::find(int32_t kind, const std::string& name) const {
  const Plugin* found = nullptr;
  std::vector<std::string> others;
  for (const Plugin& plugin : plugins_) {
    if (plugin.table->kind != kind) {
      continue;
    }
    if (plugin.table->name != name) {
      others.emplace_back(plugin.table->name);
    } else if (found == nullptr) {
      found = &plugin;
    } else {
      throw InputError("names the {} '{}', which both {} and {} provide; remove or rename one",
                       plugin_kind_name(kind), name, found->file.string(), plugin.file.string());
    }
  }
  if (found == nullptr) {
    const std::string problems = failures_.empty() ? "" : "\nNot loaded:\n  " + join(failures_, "\n  ");
    throw InputError("names the unknown {} '{}'; {}\nSIDELIGHT_PLUGINS lists the folders of other plugins{}",
                     plugin_kind_name(kind), name, suggest_name(name, others), problems);
  }
  return *found;
}

}  // namespace sidelight
