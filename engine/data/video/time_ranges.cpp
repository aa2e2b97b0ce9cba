#include "data/video/time_ranges.hpp"

#include <fmt/format.h>

#include <cmath>
#include <regex>

#include "base/accents.hpp"
#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/spelling.hpp"
#include "base/text.hpp"
#include "data/annotations/file_names.hpp"
#include "data/annotations/words.hpp"
#include "data/tables/path_rows.hpp"
#include "formats/csv_table.hpp"

namespace sidelight {
namespace {

using Names = std::vector<std::string>;

struct Role {
  const char* key;
  std::string given;
  Names usual;
};

std::optional<CsvColumn> find_role(const CsvTable& table, const Role& role) {
  if (!role.given.empty()) {
    return table.column(role.given);
  }
  std::optional<CsvColumn> found;
  for (const std::string& name : role.usual) {
    const std::optional<CsvColumn> column = table.find(name);
    if (column && found) {
      throw InputError("{0} has both '{1}' and '{2}'; choose one, as in `range_columns.{3} = \"{1}\"`",
                       table.file().string(), found->name(), column->name(), role.key);
    }
    found = column ? column : found;
  }
  return found;
}

CsvColumn require_role(const CsvTable& table, const Role& role) {
  const std::optional<CsvColumn> column = find_role(table, role);
  if (!column) {
    throw InputError("{0} has no column '{1}'; set `range_columns.{1}` to one of: {2}", table.file().string(),
                     role.key, join(table.table().names()));
  }
  return *column;
}

/// Whether one is the other, with or without folders before it.
bool has_same_end(const std::string& a, const std::string& b) {
  return a == b || a.ends_with('/' + b) || b.ends_with('/' + a);
}

size_t video_named(const CsvColumn& column, int64_t row, const Names& videos) {
  const std::string name = with_forward_slashes(composed(column[row]));
  for (const bool is_exact : {true, false}) {
    Names matches;
    for (const std::string& video : videos) {
      const std::string whole = composed(video);
      const std::string stem(without_extension(whole));
      if (is_exact ? name == whole || name == stem
                   : has_same_end(lower_case(name), lower_case(whole)) ||
                         has_same_end(lower_case(name), lower_case(stem))) {
        matches.push_back(video);
      }
    }
    if (matches.size() > 1) {
      column.refuse(row, fmt::format("could be {}; write it in full", join(matches, " or ")));
    }
    if (matches.size() == 1) {
      return std::ranges::find(videos, matches[0]) - videos.begin();
    }
  }
  std::vector<std::string> stems;
  stems.reserve(videos.size());
  for (const std::string& video : videos) {
    stems.emplace_back(without_extension(file_name_of(video)));
  }
  std::string hint;
  if (const auto close = close_name(without_extension(file_name_of(name)), stems)) {
    hint = fmt::format(" (the nearest is {})", videos[std::ranges::find(stems, *close) - stems.begin()]);
  }
  column.refuse(row, fmt::format("names no video{}; correct or remove the row", hint));
}

/// In microseconds, with 1.30 as 1:30. So is 1.3, as which a spreadsheet saves it. Nothing if it cannot be
/// that.
std::optional<int64_t> with_point_as_colon(std::string_view cell) {
  std::string clock(cell);
  if (clock.find(':') == std::string::npos) {
    const size_t mark = std::min(clock.find_first_of(".,"), clock.size());
    clock.resize(std::max(clock.size(), mark + 3), '0');
    clock[mark] = ':';
  }
  const std::optional<double> seconds = parse_clock_time(clock);
  return seconds && *seconds < 1e9 ? std::optional(std::llround(*seconds * 1e6)) : std::nullopt;
}

/// As do "start_sec" and "Start (s)".
bool is_named_as_seconds(const CsvColumn& column) {
  static const std::regex unit("(^|[^a-z])(s|secs?|seconds?)([^a-z]|$)");
  static const std::regex minutes("(^|[^a-z])(m|mm|mins?|minutes?)([^a-z]|$)");
  const std::string name = lower_case(column.name());
  return std::regex_search(name, unit) && !std::regex_search(name, minutes);
}

/// Empty unless some time has a point, and every time could be minutes and seconds.
std::string doubt_about_unit(const CsvTable& table, const CsvColumn& start, const CsvColumn& end) {
  std::string doubt;
  for (int64_t row = 0; row < table.rows(); ++row) {
    for (const CsvColumn* column : {&start, &end}) {
      const std::string_view cell = (*column)[row];
      const std::optional<int64_t> time = with_point_as_colon(cell);
      if (!time) {
        return "";
      }
      if (const int64_t seconds = *time / 1'000'000;
          doubt.empty() && !parse_clock_time(cell) && seconds % 60 != 0) {
        doubt = fmt::format(
            "{0}:{1}: in the column '{2}', '{3}' could be seconds, or {4}:{5:02} in minutes and seconds, and "
            "the rest of "
            "the table does not tell which; write the times as m:ss, or give the set `time_unit = "
            "\"seconds\"` "
            "or `time_unit = \"m.ss\"`",
            table.file().string(), table.line(row), column->name(), cell, seconds / 60, seconds % 60);
      }
    }
  }
  return is_named_as_seconds(start) || is_named_as_seconds(end) ? "" : doubt;
}

int64_t microseconds_in(const CsvColumn& column, int64_t row, TimeUnit unit) {
  if (unit == TimeUnit::minutes_and_seconds) {
    const std::optional<int64_t> time = with_point_as_colon(column[row]);
    if (!time) {
      column.refuse(row,
                    "is not minutes and seconds, such as 1.05 for 1:05; correct it, or change `time_unit`");
    }
    return *time;
  }
  constexpr double most_seconds = 1e9;
  const double seconds = column.seconds(row);
  if (seconds > most_seconds) {
    column.refuse(row, "is not a time within a video; count from the video's start");
  }
  return std::llround(seconds * 1e6);
}

}  // namespace

TimeRanges read_time_ranges(const fs::path& file, const std::string& encoding, const RangeColumns& columns,
                            TimeUnit unit, const Names& videos) {
  const Role video_role{"video", columns.video, {"video", "file", "filename", "file name", "path"}};
  const Role start_role{"start", columns.start, {"start", "start_time", "start time", "begin", "from"}};
  const Role end_role{"end", columns.end, {"end", "end_time", "end time", "stop", "to"}};
  const Role label_role{"label", columns.label, {"label"}};
  Names expected;
  for (const Role& role : {video_role, start_role, end_role, label_role}) {
    const Names names = role.given.empty() ? role.usual : Names{role.given};
    expected.insert(expected.end(), names.begin(), names.end());
  }
  require_present(file, "give the path of a table of time ranges");
  const CsvTable table(file, expected, encoding, columns.sheet);
  const std::optional<CsvColumn> video =
      videos.size() == 1 ? find_role(table, video_role) : require_role(table, video_role);
  const CsvColumn start = require_role(table, start_role);
  const CsvColumn end = require_role(table, end_role);
  const std::optional<CsvColumn> label = find_role(table, label_role);

  TimeRanges ranges{.has_labels = label.has_value()};
  ranges.doubt = unit == TimeUnit::detect ? doubt_about_unit(table, start, end) : "";
  ranges.by_video.resize(videos.size());
  std::vector<CsvColumn> others;
  for (size_t index = 0; index < table.table().names().size(); ++index) {
    const CsvColumn column(table, index);
    if (!column.name().empty() && !(video && video->name() == column.name())) {
      others.push_back(column);
      ranges.other_columns.push_back(column.name());
    }
  }
  for (int64_t row = 0; row < table.rows(); ++row) {
    TimeRange range{.start = microseconds_in(start, row, unit),
                    .end = microseconds_in(end, row, unit),
                    .start_in_minutes = with_point_as_colon(start[row]).value_or(0),
                    .end_in_minutes = with_point_as_colon(end[row]).value_or(0),
                    .label = label ? std::string((*label)[row]) : "",
                    .origin = fmt::format("{}:{}", file.string(), table.line(row))};
    if (range.end < range.start) {
      // As from 0:50 to 1.10.
      if (!ranges.doubt.empty() && range.start_in_minutes <= range.end_in_minutes) {
        throw InputError("{}", ranges.doubt);
      }
      end.refuse(row, fmt::format("is before the start, '{}'; correct the row", start[row]));
    }
    for (const CsvColumn& column : others) {
      range.others.emplace_back(column[row]);
    }
    ranges.by_video[video ? video_named(*video, row, videos) : 0].push_back(std::move(range));
  }
  return ranges;
}

}  // namespace sidelight
