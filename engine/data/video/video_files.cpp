#include "data/video/video_files.hpp"

#include <algorithm>
#include <map>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/path_pattern.hpp"
#include "data/annotations/file_names.hpp"
#include "data/rows/pack.hpp"
#include "formats/codecs.hpp"
#include "formats/csv_table.hpp"
#include "formats/ffmpeg.hpp"

namespace sidelight {
namespace {

bool ends_in_one_of(const fs::path& file, std::initializer_list<std::string_view> extensions) {
  return std::ranges::count(extensions, lower_case(file.extension().string())) > 0;
}

}  // namespace

FileKind kind_of_file(const fs::path& file) {
  if (has_image_extension(file.native())) {
    return FileKind::image;
  }
  if (ends_in_one_of(file, {".asf", ".avi", ".dv", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg",
                            ".mpg", ".mts", ".mxf", ".ogv", ".vob", ".webm", ".wmv", ".y4m"})) {
    return FileKind::video;
  }
  std::error_code error;
  if (is_table_file(file) || has_unread_image_extension(file.native()) ||
      ends_in_one_of(file,
                     {".db", ".ini", ".json", ".md", ".pdf", ".srt", ".toml", ".xml", ".yaml", ".yml"}) ||
      !fs::is_regular_file(file, error) || has_codec(file) || is_pack(file)) {
    return FileKind::other;
  }
  try {
    return probes_as_video(file) ? FileKind::video : FileKind::unknown;
  } catch (const InputError&) {
    return FileKind::unknown;
  }
}

bool holds_videos(const fs::path& path) {
  if (std::error_code error; !is_folder_or_pattern(path)) {
    return fs::is_regular_file(path, error) && kind_of_file(path) == FileKind::video;
  }
  // So that a folder of a million images is not listed once more.
  constexpr int most_other_files = 1000;
  constexpr int most_refusals = 3;
  std::map<fs::path, int> refusals_by_extension;
  const fs::path root = root_of(path);
  int videos = 0;
  int images = 0;
  int other_files = 0;
  try {
    const bool has_seen_all = visit_files(path, [&](const std::string& file) {
      // ffprobe takes a moment, so a few files that it refuses speak for all of their extension.
      int& refusals = refusals_by_extension[fs::path(file).extension()];
      const FileKind kind = refusals < most_refusals ? kind_of_file(root / file) : FileKind::other;
      refusals += kind == FileKind::unknown ? 1 : 0;
      ++(kind == FileKind::image ? images : kind == FileKind::video ? videos : other_files);
      return images + other_files < videos + most_other_files;
    });
    if (!has_seen_all || videos == 0 || videos < images) {
      return false;
    }
  } catch (const InputError&) {
    return false;  // Whoever lists the folder reports it.
  }
  if (images > 0) {
    throw InputError(
        "{} holds both videos ({}) and images ({}); set `fps` to read the videos, or move them away "
        "to read the images",
        path.string(), videos, images);
  }
  return true;
}

}  // namespace sidelight
