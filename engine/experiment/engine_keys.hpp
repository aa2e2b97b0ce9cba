#pragma once

#include "manifest/key_entry.hpp"

namespace sidelight {

/// Every key that the engine reads, as declared while it reads the manifests in lib/sidelight/checks/keys.
/// Throws Error if one of them has no help.
std::vector<KeyEntry> engine_keys();

}  // namespace sidelight
