// Runs the ffmpeg and ffprobe programs.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace sidelight {

using Arguments = std::vector<std::string>;

constexpr const char* ffmpeg_install_advice =
    "install ffmpeg 5.1 or later, such as with `sudo apt install ffmpeg` or `conda install -c conda-forge "
    "ffmpeg`, and put it on PATH";

/// Reads a file, and nothing that it refers to.
Arguments video_input(const fs::path& video);
/// Reads those bytes of a transport stream, as if they were all of it.
Arguments stream_input(const fs::path& video, int64_t begin, int64_t end);

/// Whether it succeeded. `outputs` are the files for its descriptors. Throws InputError if it is not
/// installed.
bool run_ffmpeg(const std::vector<Arguments>& options, const std::map<int, fs::path>& outputs);

/// A line of ffprobe's, such as "packet|pts_time=1.4|pos=N/A".
class Probed {
 public:
  explicit Probed(std::string line = "") : line_(std::move(line)) {}

  bool is(std::string_view section) const { return line_.starts_with(std::string(section) + '|'); }
  /// Empty if it is absent.
  std::string_view text(std::string_view key) const;
  std::optional<double> number(std::string_view key) const;

 private:
  std::string line_;
};

/// Passes on each line. `entries` are such as "stream=width,height". False if ffprobe fails.
bool run_ffprobe(const std::vector<Arguments>& options, const std::string& entries,
                 const std::function<void(const Probed&)>& take);

}  // namespace sidelight
