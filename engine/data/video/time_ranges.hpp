// A table that says when something is to be seen in which video.
#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"

namespace sidelight {

/// The table's own name for each column. Empty stands for any of the usual names.
struct RangeColumns {
  std::string video;
  std::string start;
  std::string end;
  std::string label;
  /// In a workbook, the sheet that has them.
  std::string sheet;
};

/// What a time without a colon is. 1.30 may be 1.3 seconds, or a minute and a half.
enum class TimeUnit { detect, seconds, minutes_and_seconds };

struct TimeRange {
  /// In microseconds. Both belong to the range.
  int64_t start = 0;
  int64_t end = 0;
  /// What they would be if 1.30 stood for 1:30.
  int64_t start_in_minutes = 0;
  int64_t end_in_minutes = 0;
  std::string label;
  /// A cell for each of the other columns.
  std::vector<std::string> others;
  /// "file:line".
  std::string origin;
};

struct TimeRanges {
  std::vector<std::vector<TimeRange>> by_video;
  bool has_labels = false;
  std::vector<std::string> other_columns;
  /// The error to give if the times fit their videos as minutes too. Empty if they can only be seconds.
  std::string doubt;
};

/// `videos` are relative paths. Throws MissingData, or InputError for any row that cannot be placed.
TimeRanges read_time_ranges(const fs::path& file, const std::string& encoding, const RangeColumns& columns,
                            TimeUnit unit, const std::vector<std::string>& videos);

}  // namespace sidelight
