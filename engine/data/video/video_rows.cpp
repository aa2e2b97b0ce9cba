#include "data/video/video_rows.hpp"

#include <cmath>

#include "base/error.hpp"
#include "base/path_pattern.hpp"
#include "base/text.hpp"
#include "data/annotations/file_names.hpp"
#include "data/annotations/tally.hpp"
#include "data/tables/path_rows.hpp"
#include "data/video/frame_cache.hpp"
#include "data/video/video_files.hpp"
#include "formats/csv_table.hpp"

namespace sidelight {
namespace {

using Names = std::vector<std::string>;
using Ranges = std::vector<TimeRange>;

constexpr double microseconds_in_second = 1e6;
/// People round the end of a video up to a whole second.
constexpr int64_t end_tolerance = 1'000'000;

double in_seconds(int64_t time) {
  return static_cast<double>(time) / microseconds_in_second;
}

Names list_videos(const fs::path& path, Tally& oddities) {
  if (!is_folder_or_pattern(path)) {
    return {path.filename().string()};
  }
  const fs::path root = root_of(path);
  Names videos;
  for (const std::string& file : list_all_files(path)) {
    const FileKind kind = kind_of_file(root / file);
    if (kind == FileKind::video) {
      videos.push_back(file);
    } else if (kind == FileKind::image) {
      oddities.add("images among the videos, left out", file);
    } else if (kind == FileKind::unknown) {
      oddities.add("files left out because ffprobe finds no video in them, or is not installed", file);
    }
  }
  if (videos.empty()) {
    throw InputError("there are no videos in {}; `fps` and `ranges` apply only to videos", path.string());
  }
  return videos;
}

class RowMaker {
 public:
  explicit RowMaker(const VideoSource& source)
      : source_(source), folder_(root_of(source.path)), videos_(list_videos(source.path, oddities_)) {
    Names names{column::path, column::name, column::group, "video", "time"};
    if (!source.ranges.empty()) {
      ranges_ = read_time_ranges(source.ranges, source.encoding, source.columns, source.unit, videos_);
    }
    if (takes_inside() && ranges_.has_labels) {
      names.emplace_back(column::label);
    }
    for (size_t index = 0; index < ranges_.other_columns.size(); ++index) {
      const std::string& name = ranges_.other_columns[index];
      if (!name.starts_with('.') && !find_column(names, name, source.ranges.string())) {
        names.push_back(name);
        kept_columns_.push_back(index);
      }
    }
    table_ = Table(names);
  }

  Rows list() && {
    refuse_if_in_minutes();
    for (size_t index = 0; index < videos_.size(); ++index) {
      if (source_.ranges.empty() || !ranges_.by_video[index].empty()) {
        add_video(videos_[index], source_.ranges.empty() ? Ranges() : ranges_.by_video[index]);
      } else if (!source_.unannotated_are_empty) {
        oddities_.add(
            "videos that the table does not name, left out as unknown unless `unannotated = \"empty\"`",
            videos_[index]);
      } else if (source_.takes_outside) {
        add_video(videos_[index], {});
      }
    }
    Rows rows{.root = frame_cache_root(), .table = std::move(table_), .warnings = oddities_.warnings()};
    if (rows.table.rows() == 0) {
      throw InputError("no frame of {} is {} of {}{}{}", source_.path.string(),
                       source_.takes_outside ? "more than `margin` outside the ranges" : "inside a range",
                       source_.ranges.string(), rows.warnings.empty() ? "" : "; ", join(rows.warnings, "; "));
    }
    return rows;
  }

 private:
  bool takes_inside() const { return !source_.ranges.empty() && !source_.takes_outside; }

  /// Times that as minutes would lie beyond their videos are seconds, unless they are few enough to be slips.
  void refuse_if_in_minutes() const {
    constexpr int64_t minute = 60'000'000;
    int64_t count = 0;
    int64_t misfits = 0;
    for (size_t index = 0; index < videos_.size() && !ranges_.doubt.empty(); ++index) {
      const Ranges& ranges = ranges_.by_video[index];
      const int64_t last =
          ranges.empty() ? 0 : cached_frames(folder_ / videos_[index], source_.frames).times.last;
      count += std::ssize(ranges);
      misfits += std::ranges::count_if(ranges, [&](const TimeRange& range) {
        return range.start_in_minutes > last + end_tolerance || range.end_in_minutes > last + minute;
      });
    }
    if (4 * misfits < count) {
      throw InputError("{}", ranges_.doubt);
    }
  }

  void check_range(const TimeRange& range, const std::string& video, const FrameTimes& times) {
    if (range.start > times.last + end_tolerance) {
      throw InputError(
          "{}: the range starts at {} s, but {} ends at {} s; times are seconds, m:ss or h:mm:ss "
          "from the video's start",
          range.origin, in_seconds(range.start), video, in_seconds(times.last));
    }
    if (range.end > times.last + end_tolerance) {
      oddities_.add("ranges that pass the end of their video", range.origin);
    }
    const auto holds = [&](int64_t time) { return range.start <= time && time <= range.end; };
    if (takes_inside() && std::ranges::none_of(times.kept, holds)) {
      oddities_.add("ranges too short to hold a frame at this `fps`", range.origin);
    }
  }

  void add_video(const std::string& video, const Ranges& ranges) {
    const CachedFrames frames = cached_frames(folder_ / video, source_.frames);
    for (const std::string& oddity : frames.times.oddities) {
      oddities_.add(oddity, video);
    }
    for (const TimeRange& range : ranges) {
      check_range(range, video, frames.times);
    }
    const int64_t margin = source_.takes_outside ? std::llround(source_.margin * microseconds_in_second) : 0;
    const std::string stem(without_extension(video));
    const Names of_video = common_cells(ranges);
    for (int64_t index = 0; index < std::ssize(frames.times.kept); ++index) {
      const int64_t time = frames.times.kept[index];
      std::vector<const TimeRange*> near;
      for (const TimeRange& range : ranges) {
        if (range.start - margin <= time && time <= range.end + margin) {
          near.push_back(&range);
        }
      }
      if (near.empty() == takes_inside()) {
        continue;
      }
      Names cells{frames.folder + '/' + frame_file_name(index, frames.times.extension),
                  fmt::format("{}@{:.3f}s", video, in_seconds(time)), stem, stem,
                  fmt::format("{}", in_seconds(time))};
      if (near.empty()) {
        cells.insert(cells.end(), of_video.begin(), of_video.end());
      }
      if (near.empty() || append_cells_of(near, cells)) {
        table_.add_row(cells);
      }
    }
  }

  /// What all of a video's ranges agree on, such as the patient, holds for its other frames too.
  Names common_cells(const Ranges& ranges) const {
    Names cells;
    for (const size_t index : kept_columns_) {
      const auto agrees = [&](const TimeRange& range) {
        return range.others[index] == ranges[0].others[index];
      };
      cells.push_back(!ranges.empty() && std::ranges::all_of(ranges, agrees) ? ranges[0].others[index] : "");
    }
    return cells;
  }

  /// False if the ranges disagree about the label. Otherwise the first speaks for all.
  bool append_cells_of(const std::vector<const TimeRange*>& ranges, Names& cells) {
    const TimeRange& first = *ranges[0];
    if (std::ranges::any_of(ranges, [&](const TimeRange* range) { return range->label != first.label; })) {
      oddities_.add("frames in ranges of different labels, left out", cells[1]);
      return false;
    }
    if (ranges_.has_labels) {
      cells.push_back(first.label);
      if (first.label.empty()) {
        oddities_.add("frames without a label, which leave the set unlabelled", first.origin);
      }
    }
    for (const size_t index : kept_columns_) {
      cells.push_back(first.others[index]);
    }
    return true;
  }

  const VideoSource& source_;
  Tally oddities_;
  fs::path folder_;
  Names videos_;
  TimeRanges ranges_;
  /// Which of the table's other columns pass on to the frames.
  std::vector<size_t> kept_columns_;
  Table table_;
};

}  // namespace

Rows video_rows(const VideoSource& source) {
  require_present(source.path, "give the path of a video or of a folder of videos");
  try {
    return RowMaker(source).list();
  } catch (const fs::filesystem_error& error) {
    throw InputError("cannot use {}: {}", error.path1().string(), error.code().message());
  }
}

}  // namespace sidelight
