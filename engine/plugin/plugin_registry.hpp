#pragma once

#include <sidelight/abi.h>

#include <map>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace sidelight {

struct Plugin {
  const sl_plugin* table = nullptr;
  fs::path file;

  std::string describe() const;
};

/// "method", "encoder" or "regularizer".
const char* plugin_kind_name(int32_t kind);

/// Throws InputError, naming the file and what is wrong with it.
Plugin load_plugin(const fs::path& file);

/// A library in a folder of plugins, as far as it is known without running it.
struct PluginFile {
  fs::path path;
  int32_t kind;
  std::string name;
  /// The `tensors` of SIDELIGHT_ENCODER_RECOGNISING; empty for any other plugin.
  std::string recognised_tensors;
};

/// The plugins in some folders. A file is loaded only for a run that needs it, so a broken one stops no
/// other.
class PluginRegistry {
 public:
  /// The shipped folder, the Context's, and those in $SIDELIGHT_PLUGINS, which are separated by colons.
  static std::vector<fs::path> default_folders();

  explicit PluginRegistry(const std::vector<fs::path>& folders);

  /// Throws InputError with the rest of a sentence that starts with the manifest's key.
  Plugin find(int32_t kind, const std::string& name) const;

  /// The files that find() has given, by names of the form "KIND NAME".
  const std::map<std::string, fs::path>& used() const { return used_; }

  const std::vector<PluginFile>& files() const { return files_; }
  /// A message for each folder that could not be listed, and each library in them that is not a plugin.
  const std::vector<std::string>& failures() const { return failures_; }

 private:
  std::vector<PluginFile> files_;
  std::vector<std::string> failures_;
  mutable std::map<std::string, fs::path> used_;
};

}  // namespace sidelight
