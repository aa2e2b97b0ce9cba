// Tells videos from other files.
#pragma once

#include "base/files.hpp"

namespace sidelight {

enum class FileKind {
  video,
  image,
  /// Such as a table or a note.
  other,
  /// Its name does not tell, and ffprobe finds no video in it or is not installed.
  unknown
};

/// By the name if that tells, so that a damaged video is reported and not passed over. Otherwise by ffprobe.
FileKind kind_of_file(const fs::path& file);

/// Whether the path is a video, or a folder with videos and no image. A few videos among more images do not
/// count. Throws InputError for any other mixture.
bool holds_videos(const fs::path& path);

}  // namespace sidelight
