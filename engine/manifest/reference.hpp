// Keys as text for readers.
#pragma once

#include "manifest/key_entry.hpp"

namespace sidelight {

/// A page in Markdown.
std::string write_reference(const std::vector<KeyEntry>& keys, const std::vector<PluginDescription>& plugins);

/// A line for each option, for a terminal.
std::string list_options(const PluginDescription& plugin);

}  // namespace sidelight
