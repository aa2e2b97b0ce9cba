// The frames of videos as rows: all, or those inside or well outside a table's time ranges.
#pragma once

#include "data/rows/rows.hpp"
#include "data/video/time_ranges.hpp"
#include "formats/ffmpeg.hpp"

namespace sidelight {

struct VideoSource {
  /// A video, or a folder of them.
  fs::path path;
  FrameChoice frames;
  /// The table. If empty, all frames are taken, and what follows does not apply.
  fs::path ranges;
  std::string encoding;
  RangeColumns columns;
  TimeUnit unit = TimeUnit::detect;
  bool takes_outside = false;
  /// A frame is outside if it is more than so many seconds from every range.
  double margin = 5;
  bool unannotated_are_empty = false;
};

/// Extracts the frames that are not yet in the cache. Throws MissingData or InputError.
Rows video_rows(const VideoSource& source);

}  // namespace sidelight
