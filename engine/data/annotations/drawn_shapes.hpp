// Readers for the tools in which shapes are drawn. Each shape gives the box around it. A point or a line does
// not say how far its finding reaches, so it gives a box of zero area, whose frame is never taken as side.
#pragma once

#include "data/annotations/annotation.hpp"

namespace sidelight {

/// An export for images, or one for a video, whose frames are named as in "frame_000012".
std::vector<Annotation> read_cvat(const fs::path& file);

Annotation read_labelme(const fs::path& file);

/// In pixels, as QuPath writes it.
Annotation read_geojson(const fs::path& file);

}  // namespace sidelight
