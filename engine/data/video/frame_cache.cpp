#include "data/video/frame_cache.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <optional>
#include <random>
#include <thread>

#include "base/cache_folder.hpp"
#include "base/context.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "fetch/sha256.hpp"

namespace sidelight {
namespace {

/// Raise it when the same video and choice would give other frames.
constexpr int cache_version = 2;
/// The time of the video's last frame, then that of each file.
constexpr const char* times_file = "times.txt";
constexpr const char* oddities_file = "oddities.txt";

std::string folder_name(const fs::path& video, const FrameChoice& choice) {
  std::string head(size_t{1} << 16, '\0');
  std::ifstream file(video, std::ios::binary);
  if (!file) {
    throw InputError("cannot read {}: {}", video.string(), std::strerror(errno));
  }
  file.read(head.data(), std::ssize(head));
  Sha256 digest;
  digest.add(head);
  digest.add(fmt::format("{} {} {} {} {} {} {} {} {}", choice.is_as_first_release ? 1 : cache_version,
                         fs::file_size(video), fs::last_write_time(video).time_since_epoch().count(),
                         choice.fps, choice.top, choice.bottom, choice.left, choice.right,
                         fs::canonical(video).string()));
  return digest.finish().substr(0, 24);
}

/// Nothing unless every frame is there, since tools that clean up old files may have taken some.
std::optional<FrameTimes> read_times(const fs::path& folder) {
  FrameTimes times;
  std::ifstream file(folder / times_file);
  file >> times.last;
  for (int64_t time = 0; file >> time;) {
    times.kept.push_back(time);
  }
  int64_t frames = 0;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const fs::path name = entry.path().filename();
    if ((name.extension() == ".jpg" || name.extension() == ".png") && !name.native().starts_with('.')) {
      times.extension = name.extension();
      ++frames;
    } else if (name == oddities_file) {
      times.oddities = split(read_file(entry.path()), '\n');
    }
  }
  return frames > 0 && frames == std::ssize(times.kept) ? std::optional(times) : std::nullopt;
}

void write_times(const fs::path& folder, const FrameTimes& times) {
  std::string text = fmt::format("{}\n", times.last);
  for (const int64_t time : times.kept) {
    text += fmt::format("{}\n", time);
  }
  write_file_atomically(folder / times_file, text);
  if (!times.oddities.empty()) {
    write_file_atomically(folder / oddities_file, join(times.oddities, "\n"));
  }
}

/// Saves a second run the work. Without locks each does it, and the first to finish wins.
class ExtractionLock {
 public:
  explicit ExtractionLock(const fs::path& file)
      : descriptor_(::open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {}
  ExtractionLock(const ExtractionLock&) = delete;
  ExtractionLock& operator=(const ExtractionLock&) = delete;
  ~ExtractionLock() { ::close(descriptor_); }

  /// False on a file system without locks.
  bool acquire(const fs::path& video) const {
    for (bool has_waited = false; ::flock(descriptor_, LOCK_EX | LOCK_NB) != 0; has_waited = true) {
      if (errno != EWOULDBLOCK) {
        return false;
      }
      if (!has_waited) {
        remark("Waiting for another run to extract the frames of {}", video.string());
      }
      throw_if_stop_requested();
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
    return true;
  }

 private:
  int descriptor_;
};

void remove_quietly(const fs::path& folder) {
  std::error_code ignored;
  fs::remove_all(folder, ignored);
}

/// Frames may show patients, whatever the umask. False if the folder is absent or another user's, or its file
/// system has no permissions.
bool make_private(const fs::path& folder) {
  constexpr fs::perms of_others = fs::perms::group_all | fs::perms::others_all;
  std::error_code error;
  fs::permissions(folder, of_others, fs::perm_options::remove, error);
  return (fs::status(folder, error).permissions() & of_others) == fs::perms::none;
}

/// Fills a folder inside `workshop`, and then gives it its name in one step.
void fill(const fs::path& folder, const fs::path& workshop, const fs::path& video,
          const FrameChoice& choice) {
  const fs::path partial = workshop / fmt::format("{:08x}", std::random_device()());
  create_folder(partial);
  if (!make_private(partial)) {
    remark("warning: {} cannot be closed to other users; set SIDELIGHT_CACHE to a folder that can be",
           folder.string());
  }
  try {
    write_times(partial, extract_frames(video, choice, partial));
    if (!read_times(folder)) {
      remove_quietly(folder);
    }
    std::error_code lost_the_race;
    fs::rename(partial, folder, lost_the_race);
  } catch (...) {
    remove_quietly(partial);
    throw;
  }
  remove_quietly(partial);
}

}  // namespace

fs::path frame_cache_root() {
  if (const std::optional<fs::path> cache = cache_folder()) {
    return *cache / "frames";
  }
  throw InputError("there is no home folder to keep the frames of videos in; set SIDELIGHT_CACHE");
}

CachedFrames cached_frames(const fs::path& video, const FrameChoice& choice) {
  const std::string name = folder_name(video, choice);
  const fs::path folder = frame_cache_root() / name;
  // The first release left its frames open to all.
  make_private(frame_cache_root());
  if (const std::optional<FrameTimes> times = read_times(folder)) {
    return {name, *times};
  }

  const fs::path workshop = frame_cache_root() / ".partial" / name;
  try {
    create_folder(workshop.parent_path());
  } catch (const InputError& error) {
    throw InputError("{}; set SIDELIGHT_CACHE to a folder that can hold the frames of videos", error.what());
  }
  make_private(frame_cache_root());
  const ExtractionLock lock(workshop.string() + ".lock");
  if (lock.acquire(video)) {
    remove_quietly(workshop);  // What a killed run left.
  }
  if (!read_times(folder)) {
    remark("Extracting the frames of {} into {}", video.string(), folder.string());
    fill(folder, workshop, video, choice);
  }
  const std::optional<FrameTimes> times = read_times(folder);
  if (!times) {
    throw InputError(
        "cannot keep the frames of {} in {}; delete that folder, or set SIDELIGHT_CACHE to another",
        video.string(), folder.string());
  }
  return {name, *times};
}

}  // namespace sidelight
