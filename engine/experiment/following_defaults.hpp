#pragma once

#include "manifest/manifest.hpp"

namespace sidelight {

/// A run's manifest has every default written out, such as the views' size. Where a later file or --set
/// changes what such a default follows from, this gives it its new value, and says so.
Manifest with_defaults_following(Manifest manifest);

}  // namespace sidelight
