// Tells videos from other files, without running ffmpeg.
#pragma once

#include "base/files.hpp"

namespace sidelight {

/// By its first bytes, or else by its extension, so that a damaged video is reported and not passed over.
bool is_video(const fs::path& file);

bool has_image_extension(const fs::path& file);

/// Whether the path is a video, or a folder with videos and no image. A few videos among more images do not
/// count. Throws InputError for any other mixture.
bool holds_videos(const fs::path& path);

}  // namespace sidelight
