#pragma once

#include "manifest/key_entry.hpp"

namespace sidelight {

/// A JSON Schema (draft 7) of one manifest file. It requires no key, since the file may extend another, and
/// lets a plugin that it does not know have any options.
std::string write_schema(const std::vector<KeyEntry>& keys, const std::vector<PluginDescription>& plugins);

}  // namespace sidelight
