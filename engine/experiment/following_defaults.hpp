#pragma once

#include "manifest/manifest.hpp"

namespace sidelight {

/// A run's own manifest has every default written out. Where a --set, a later file or an edit changes what
/// such a default followed from, such as `encoder.depth` for `encoder.stages`, this gives it its new default,
/// and says so.
Manifest with_defaults_following(Manifest manifest);

/// The comment that ends a run's manifest. From it, an edited copy can still tell which values were defaults.
std::string comment_on_defaults(const Manifest& written_out);

}  // namespace sidelight
