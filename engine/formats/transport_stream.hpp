// A transport stream may be cut at any byte, and several may be joined end to end. This finds the recordings
// in one.
#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"

namespace sidelight {

/// A frame as it is stored. Its times are in seconds from the file's start, and count on across joins.
struct StreamFrame {
  /// Of its first byte.
  int64_t position = 0;
  double time = 0;
  /// Decoding can start here.
  bool is_key = false;
};

/// Frames that follow one another without a break.
struct Recording {
  std::vector<StreamFrame> frames;
  /// Just past its last byte.
  int64_t end = 0;
  /// Whether the clock jumps before it.
  bool follows_jump = false;
  /// Frames before which a few others were lost.
  std::vector<StreamFrame> after_losses;
};

/// Decodes nothing. `stream` is the picture's index, and `start` the clock at the file's start.
/// Throws InputError if the picture goes on in another stream.
std::vector<Recording> find_recordings(const fs::path& video, int64_t stream, double start);

[[noreturn]] void refuse_changing_stream(const fs::path& video);

}  // namespace sidelight
