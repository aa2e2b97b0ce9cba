// Keeps the frames of each video, so that it is decoded once.
#pragma once

#include "formats/ffmpeg.hpp"

namespace sidelight {

fs::path frame_cache_root();

struct CachedFrames {
  /// Within frame_cache_root().
  std::string folder;
  FrameTimes times;
};

/// Extracts them unless they are all there. Several processes may call it at once.
CachedFrames cached_frames(const fs::path& video, const FrameChoice& choice);

}  // namespace sidelight
