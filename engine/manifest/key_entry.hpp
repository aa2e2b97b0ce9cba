#pragma once

#include "manifest/settings.hpp"

namespace sidelight {

/// A manifest key, for `plugin list`, the reference and the schema.
struct KeyEntry {
  /// Dotted. NAME stands for a name that the user chooses.
  std::string key;
  std::string help;
  /// As TOML, or in words.
  std::string default_text;
  /// One for each type that it was read as.
  std::vector<KeyDeclaration> forms;
};

struct PluginDescription {
  int32_t kind;
  /// Such as "encoder".
  std::string kind_name;
  std::string name;
  /// Their keys lack the table. Options that appear only under another option's choice are included.
  std::vector<KeyEntry> options;
  /// The plugin's defaults for keys of other tables.
  KeyValues suggestions;
};

}  // namespace sidelight
