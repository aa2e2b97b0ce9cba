#include "plugin/plugin_registry.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>
#include <set>

#include "base/context.hpp"
#include "base/error.hpp"
#include "base/shared_library.hpp"
#include "base/text.hpp"
#include "manifest/manifest.hpp"

namespace sidelight {
namespace {

constexpr std::array kind_names{"method", "encoder", "regularizer"};

/// The table as it was in the first version of this ABI. Later fields must be checked against its size.
constexpr size_t least_table_size = offsetof(sl_plugin, after_update) + sizeof(sl_plugin::after_update);

/// The text that follows the label `word` in a library's bytes.
std::optional<std::string> text_after_label(const std::string& bytes, const std::string& word) {
  const std::string label = "<Sidelight> " + word + " ";
  const size_t start = bytes.find(label);
  return start == std::string::npos ? std::nullopt : std::optional<std::string>(&bytes[start + label.size()]);
}

PluginFile read_labels(const fs::path& path) {
  const std::string bytes = read_file(path);
  for (int32_t kind = 0; kind < std::ssize(kind_names); ++kind) {
    if (const auto name = text_after_label(bytes, kind_names[kind])) {
      return {path, kind, *name, text_after_label(bytes, "recognises").value_or("")};
    }
  }
  throw InputError("{} is not a plugin: its source must end with SIDELIGHT_METHOD, _ENCODER or _REGULARIZER",
                   path.string());
}

}  // namespace

const char* plugin_kind_name(int32_t kind) {
  return kind_names.at(kind);
}

std::string Plugin::describe() const {
  return fmt::format("the {} {} ({})", plugin_kind_name(table->kind), table->name, file.string());
}

std::vector<fs::path> PluginRegistry::default_folders() {
  std::vector<fs::path> folders{library_folder() / "plugins"};
  std::ranges::copy(current_context().plugin_folders, std::back_inserter(folders));
  const char* variable = std::getenv("SIDELIGHT_PLUGINS");
  for (const std::string& folder : split(variable == nullptr ? "" : variable, ':')) {
    folders.push_back(expand_home(folder));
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
      files_.push_back(read_labels(file));
    } catch (const InputError& error) {
      failures_.emplace_back(error.what());
    }
  }
}

Plugin load_plugin(const fs::path& file) {
  const sl_plugin* table = reinterpret_cast<sl_entry_point*>(load_function(file, SL_ENTRY_POINT))();
  if (table != nullptr && table->abi_version != SL_ABI_VERSION) {
    throw InputError("{} was built for plugin ABI {}, and this program has ABI {}; rebuild it", file.string(),
                     table->abi_version, SL_ABI_VERSION);
  }
  if (table == nullptr || table->size < least_table_size || table->name == nullptr || table->kind < 0 ||
      table->kind >= std::ssize(kind_names)) {
    throw InputError("{} does not describe a plugin; rebuild it with this program's SDK", file.string());
  }
  if (!is_plain_name(table->name)) {
    throw InputError("{} calls itself '{}'; use only letters, digits, '_' and '-'", file.string(),
                     table->name);
  }
  return {table, file};
}

Plugin PluginRegistry::find(int32_t kind, const std::string& name) const {
  std::vector<std::string> paths;
  std::vector<std::string> names_of_kind;
  for (const PluginFile& file : files_) {
    if (file.kind == kind) {
      names_of_kind.push_back(file.name);
      if (file.name == name) {
        paths.push_back(file.path);
      }
    }
  }
  if (paths.empty()) {
    const std::string problems = failures_.empty() ? "" : "\nNot loaded:\n  " + join(failures_, "\n  ");
    throw InputError("names the unknown {} '{}'; {}\nSIDELIGHT_PLUGINS lists the folders of other plugins{}",
                     plugin_kind_name(kind), name, suggest_name(name, names_of_kind), problems);
  }
  if (paths.size() > 1) {
    throw InputError("names the {} '{}', which both {} provide; remove or rename one", plugin_kind_name(kind),
                     name, join(paths, " and "));
  }
  used_[fmt::format("{} {}", plugin_kind_name(kind), name)] = paths[0];
  try {
    return load_plugin(paths[0]);
  } catch (const InputError& reason) {
    throw InputError("names the {} '{}', but {}", plugin_kind_name(kind), name, reason.what());
  }
}

}  // namespace sidelight
