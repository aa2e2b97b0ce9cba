#include "formats/ffmpeg.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <map>
#include <memory>
#include <thread>

#include "base/context.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace sidelight {
namespace {

using Words = std::vector<std::string>;

constexpr int all_times_descriptor = 3;
constexpr int kept_times_descriptor = 4;

constexpr const char* install_advice =
    "install ffmpeg 5.1 or later, such as with `sudo apt install ffmpeg` or `conda install -c conda-forge "
    "ffmpeg`, and put it on PATH";

/// Containers only: a playlist would lead to files that the cache does not watch.
constexpr const char* containers = "asf,avi,dv,flv,matroska,mov,mpeg,mpegts,mpegvideo,mxf,ogg,yuv4mpegpipe";

Words input_arguments(const fs::path& video) {
  return {"-protocol_whitelist",
          "file",
          "-format_whitelist",
          containers,
          "-i",
          "file:" + fs::absolute(video).string()};
}

/// `outputs` are the files for the program's descriptors.
pid_t start_program(const char* program, const std::vector<Words>& options,
                    const std::map<int, fs::path>& outputs) {
  Words words{program};
  for (const Words& option : options) {
    words.insert(words.end(), option.begin(), option.end());
  }
  std::vector<char*> arguments;
  for (std::string& word : words) {
    arguments.push_back(word.data());
  }
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  for (const auto& [descriptor, file] : outputs) {
    posix_spawn_file_actions_addopen(&actions, descriptor, file.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0666);
  }
  pid_t process = 0;
  const int error = posix_spawnp(&process, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw InputError("videos are read by the {} program, which cannot be started ({}); {}", program,
                     std::strerror(error), install_advice);
  }
  return process;
}

/// Whether it succeeded. Ends it if the user asks to stop.
bool wait_for(pid_t process) {
  int status = 0;
  while (::waitpid(process, &status, WNOHANG) == 0) {
    if (is_stop_requested()) {
      ::kill(process, SIGKILL);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  throw_if_stop_requested();
  return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

/// `select` keeps real frames with their own times, where the `fps` filter would repeat and retime them.
std::string filters_for(const FrameChoice& choice) {
  const auto print_times = [](int descriptor) {
    return fmt::format("metadata=print:key=seen:file='pipe\\:{}'", descriptor);
  };
  // A time may have been rounded down to a whole microsecond.
  const auto interval_of = [&](const char* time) {
    return fmt::format("floor(({}+0.000001)*{})", time, choice.fps);
  };
  return join({"settb=1/1000000", "metadata=add:key=seen:value=1", print_times(all_times_descriptor),
               fmt::format("select='isnan(prev_selected_t)+gt({},{})'", interval_of("t"),
                           interval_of("prev_selected_t")),
               print_times(kept_times_descriptor),
               // RGB can be cropped at any pixel, and leads from the video's colour matrix to JPEG's.
               "format=rgb24",
               fmt::format("crop=iw-{}:ih-{}:{}:{}", choice.left + choice.right, choice.top + choice.bottom,
                           choice.left, choice.top),
               "scale=out_color_matrix=bt601:out_range=pc", "format=yuvj444p"},
              ",");
}

std::string output_pattern(const fs::path& folder) {
  std::string pattern = "file:";
  for (const char letter : fs::absolute(folder).string()) {
    pattern.append(letter == '%' ? 2 : 1, letter);
  }
  return pattern + "/%07d.jpg";
}

std::vector<Words> arguments_for(const fs::path& video, const FrameChoice& choice, const fs::path& folder) {
  return {{"-nostdin"},
          {"-loglevel", "error"},
          {"-xerror"},
          input_arguments(video),
          {"-map", "0:V:0"},
          {"-vf", filters_for(choice)},
          {"-fps_mode", "passthrough"},
          {"-enc_time_base", "1/1000000"},
          {"-q:v", "2"},
          {"-start_number", "0"},
          {"-f", "image2", output_pattern(folder)}};
}

/// From lines such as "frame:3    pts:120000  pts_time:0.12". A frame without a time is left out.
std::vector<int64_t> times_in(const fs::path& file) {
  constexpr std::string_view mark = " pts:";
  std::vector<int64_t> times;
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    const size_t at = line.find(mark);
    int64_t time = 0;
    if (at != std::string::npos &&
        std::from_chars(&line[at + mark.size()], line.data() + line.size(), time).ec == std::errc()) {
      times.push_back(time);
    }
  }
  return times;
}

[[noreturn]] void refuse(const fs::path& video, const std::string& log) {
  const auto says = [&](const char* words) { return log.find(words) != std::string::npos; };
  if (says("Unrecognized option")) {
    throw InputError("this ffmpeg is too old to read {}; {}", video.string(), install_advice);
  }
  if (says("Parsed_crop")) {
    throw InputError(
        "`border` leaves nothing of the frames of {}; it is [top, bottom, left, right], in pixels",
        video.string());
  }
  if (says("No space left") || says("quota exceeded")) {
    throw InputError(
        "there is no room for the frames of {}; lower `fps`, or set SIDELIGHT_CACHE to a folder on "
        "a larger disk",
        video.string());
  }
  throw InputError(
      "{} is truncated, damaged or not a video (ffmpeg: {:.300}); replace it, or save what can be "
      "read with `ffmpeg -i OLD -q:v 2 NEW.mp4`",
      video.string(), log.empty() ? "no frame, and no message" : log.substr(0, log.find('\n')));
}

}  // namespace

bool probes_as_video(const fs::path& file) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> answer(std::tmpfile(), std::fclose);
  if (answer == nullptr) {
    throw Error("cannot make a temporary file: {}", std::strerror(errno));
  }
  const fs::path output = fmt::format("/dev/fd/{}", fileno(answer.get()));
  const std::vector<Words> options{{"-loglevel", "quiet"},
                                   input_arguments(file),
                                   {"-select_streams", "V:0"},
                                   {"-show_entries", "stream=nb_frames"},
                                   {"-of", "default=noprint_wrappers=1"}};
  if (!wait_for(start_program("ffprobe", options, {{STDOUT_FILENO, output}}))) {
    return false;
  }
  // Photographs such as HEIC come in a video's container, with one frame.
  const std::string frames = read_file(output);
  return frames.starts_with("nb_frames=") && !frames.starts_with("nb_frames=1\n");
}

std::string frame_file_name(int64_t index) {
  return fmt::format("{:07}.jpg", index);
}

FrameTimes extract_frames(const fs::path& video, const FrameChoice& choice, const fs::path& folder) {
  const std::map<int, fs::path> outputs{{STDERR_FILENO, folder / "log"},
                                        {all_times_descriptor, folder / "all"},
                                        {kept_times_descriptor, folder / "kept"}};
  const bool has_succeeded = wait_for(start_program("ffmpeg", arguments_for(video, choice, folder), outputs));
  const std::string log = read_file(outputs.at(STDERR_FILENO));
  const std::vector<int64_t> all = times_in(outputs.at(all_times_descriptor));
  FrameTimes times{.kept = times_in(outputs.at(kept_times_descriptor))};
  // For a Matroska file that ends early, ffmpeg reports an error and still succeeds.
  if (!has_succeeded || !log.empty() || all.empty() || times.kept.empty()) {
    refuse(video, log);
  }
  times.last = std::ranges::max(all);
  const int64_t count = std::ssize(times.kept);
  if (!fs::exists(folder / frame_file_name(count - 1)) || fs::exists(folder / frame_file_name(count))) {
    refuse(video, "the frames and their times differ in number");
  }
  for (const auto& [descriptor, file] : outputs) {
    fs::remove(file);
  }
  return times;
}

}  // namespace sidelight
