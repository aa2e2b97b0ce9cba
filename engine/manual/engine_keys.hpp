#pragma once

#include "manual/key_entry.hpp"

namespace sidelight {

/// Every key that the engine reads, as declared while it reads the manifests in lib/sidelight/checks/keys.
/// Throws Error for one that has no help, and for help that has no key.
std::vector<KeyEntry> engine_keys();

}  // namespace sidelight
