#pragma once

#include <span>

namespace sidelight {

/// What the engine's own keys mean. Their types, defaults and limits are declared where they are read.
struct KeyHelp {
  const char* key;
  const char* help;
  /// In place of the declared default, where that depends on other things or stands for none.
  const char* default_text = nullptr;
  /// Whether its limits depend on the data or on other keys, so that a schema cannot have them.
  bool is_open = false;
};

/// In the order of the reference.
std::span<const KeyHelp> key_help();

}  // namespace sidelight
