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

}  // namespace sidelight
