#pragma once

#include <sidelight/abi.h>

#include <string>
#include <vector>

#include "base/files.hpp"

namespace sidelight {

struct Plugin {
  const sl_plugin* table;
  fs::path file;

  std::string describe() const;
};

/// "method", "encoder" or "regularizer".
const char* plugin_kind_name(int32_t kind);

/// The plugins in some folders. A file that does not load matters only to a run that needs it.
class PluginRegistry {
 public:
  /// The shipped folder, and those in $SIDELIGHT_PLUGINS, which are separated by colons.
  static std::vector<fs::path> default_folders();

  explicit PluginRegistry(const std::vector<fs::path>& folders);

  /// Throws InputError with the rest of a sentence that starts with the manifest's key.
  const Plugin& find(int32_t kind, const std::string& name) const;

 private:
  void load(const fs::path& file);

  std::vector<Plugin> plugins_;
  std::vector<std::string> failures_;
};

}  // namespace sidelight
