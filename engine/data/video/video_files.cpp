#include "data/video/video_files.hpp"

#include <algorithm>
#include <array>
#include <fstream>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "data/annotations/file_names.hpp"

namespace sidelight {
namespace {

using namespace std::string_view_literals;

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

/// Packets of one length that each start with the same byte.
bool is_transport_stream(std::string_view head, size_t first, size_t packet) {
  for (size_t at = first; at < head.size(); at += packet) {
    if (head[at] != 'G') {
      return false;
    }
  }
  return head.find('\0') < packet;
}

bool has_video_signature(const fs::path& file) {
  std::array<char, 1024> bytes{};
  std::ifstream(file, std::ios::binary).read(bytes.data(), bytes.size());
  const std::string_view head(bytes.data(), bytes.size());
  if (head.substr(4, 4) == "ftyp") {
    // Photographs and sound come in the same container.
    return !is_among(head.substr(8, 4), {"heic", "heix", "mif1", "msf1", "avif", "crx ", "M4A ", "M4B "});
  }
  constexpr auto matroska = "\x1A\x45\xDF\xA3"sv;
  constexpr auto mpeg_program = "\0\0\x01\xBA"sv;
  return is_among(head.substr(0, 4), {matroska, mpeg_program, "FLV\x01"}) ||
         (head.starts_with("RIFF") && head.substr(8, 4) == "AVI ") || is_transport_stream(head, 0, 188) ||
         is_transport_stream(head, 4, 192);
}

}  // namespace

bool is_video(const fs::path& file) {
  std::error_code error;
  return is_among(lower_case(file.extension().string()),
                  {".asf", ".avi", ".dv", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg",
                   ".mts", ".mxf", ".ogv", ".vob", ".webm", ".wmv", ".y4m"}) ||
         (fs::is_regular_file(file, error) && has_video_signature(file));
}

bool has_image_extension(const fs::path& file) {
  return is_among(lower_case(file.extension().string()),
                  {".btf", ".jfif", ".jpe", ".jpeg", ".jpg", ".npy", ".png", ".tif", ".tiff"});
}

bool holds_videos(const fs::path& path) {
  if (std::error_code error; !fs::is_directory(path, error)) {
    return fs::is_regular_file(path, error) && is_video(path);
  }
  // So that a folder of a million images is not listed once more.
  constexpr int most_other_files = 1000;
  int videos = 0;
  int images = 0;
  int other_files = 0;
  try {
    const bool has_seen_all = visit_files(path, [&](const std::string& file) {
      if (has_image_extension(file)) {
        ++images;
      } else if (is_video(path / file)) {
        ++videos;
      } else {
        ++other_files;
      }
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
