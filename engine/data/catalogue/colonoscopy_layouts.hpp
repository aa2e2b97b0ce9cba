// Public colonoscopy sets as their archives unpack. Each throws MissingData or InputError.
#pragma once

#include "data/annotations/annotated_frames.hpp"

namespace sidelight {

AnnotatedFrames read_real_colon(const fs::path& root);
AnnotatedFrames read_polypsset(const fs::path& root);
AnnotatedFrames read_sun_database(const fs::path& root);

}  // namespace sidelight
