#pragma once

#include "formats/image_shape.hpp"
#include "manifest/settings.hpp"
#include "plugin/view_declaration.hpp"

namespace sidelight {

/// Reads `views.preset`, and suggests its keys for a view of such images, over the method's own suggestions.
void suggest_view_preset(Settings& settings, const ViewDeclaration& view, ImageShape images);

}  // namespace sidelight
