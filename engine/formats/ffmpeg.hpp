// Videos, through the ffmpeg and ffprobe programs.
#pragma once

#include <cstdint>
#include <vector>

#include "base/files.hpp"

namespace sidelight {

struct FrameChoice {
  /// The first frame in each 1 / fps seconds is kept. None is repeated.
  double fps = 1;
  /// Pixels cut from each edge.
  int64_t top = 0;
  int64_t bottom = 0;
  int64_t left = 0;
  int64_t right = 0;
  /// For that release's runs: 8 bits, BT.601 unless tagged, and times from the picture's first frame.
  bool is_as_first_release = false;
};

/// In microseconds from the start, as a player shows them.
struct FrameTimes {
  std::vector<int64_t> kept;
  /// Of the video's last frame, kept or not.
  int64_t last = 0;
  /// Of the frames' files: ".jpg", or ".png" for more than 8 bits.
  std::string extension = ".jpg";
  /// What the user should know, each a plural phrase about videos of this kind.
  std::vector<std::string> oddities;
};

/// Whether ffprobe finds moving pictures in the file. Throws InputError if it is not installed.
bool probes_as_video(const fs::path& file);

std::string frame_file_name(int64_t index, const std::string& extension);

/// Writes the frames into the empty `folder`. Throws InputError, naming the video, unless all of it decodes,
/// but for the frames beside a cut in a transport stream.
FrameTimes extract_frames(const fs::path& video, const FrameChoice& choice, const fs::path& folder);

}  // namespace sidelight
