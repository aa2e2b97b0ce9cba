#include "formats/ffmpeg_programs.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <memory>
#include <thread>

#include "base/context.hpp"
#include "base/error.hpp"
#include "base/numbers.hpp"

namespace sidelight {
namespace {

pid_t start_program(const char* program, const std::vector<Arguments>& options,
                    const std::map<int, fs::path>& outputs) {
  Arguments words{program};
  for (const Arguments& option : options) {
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
                     std::strerror(error), ffmpeg_install_advice);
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

}  // namespace

Arguments video_input(const fs::path& video) {
  // Containers only: a playlist would lead to files that the cache does not watch.
  constexpr const char* containers = "asf,avi,dv,flv,matroska,mov,mpeg,mpegts,mpegvideo,mxf,ogg,yuv4mpegpipe";
  return {"-protocol_whitelist",
          "file",
          "-format_whitelist",
          containers,
          "-i",
          "file:" + fs::absolute(video).string()};
}

Arguments stream_input(const fs::path& video, int64_t begin, int64_t end) {
  return {"-protocol_whitelist",
          "file,subfile",
          "-f",
          "mpegts",
          "-i",
          fmt::format("subfile,,start,{},end,{},,:file:{}", begin, end, fs::absolute(video).string())};
}

bool run_ffmpeg(const std::vector<Arguments>& options, const std::map<int, fs::path>& outputs) {
  return wait_for(start_program("ffmpeg", options, outputs));
}

std::string_view Probed::text(std::string_view key) const {
  const size_t at = line_.find(fmt::format("|{}=", key));
  const std::string_view rest =
      at == std::string::npos ? "" : std::string_view(line_).substr(at + key.size() + 2);
  return rest.substr(0, rest.find('|'));
}

std::optional<double> Probed::number(std::string_view key) const {
  return parse_number(text(key));
}

bool run_ffprobe(const std::vector<Arguments>& options, const std::string& entries,
                 const std::function<void(const Probed&)>& take) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> answer(std::tmpfile(), std::fclose);
  if (answer == nullptr) {
    throw Error("cannot make a temporary file: {}", std::strerror(errno));
  }
  const fs::path output = fmt::format("/dev/fd/{}", fileno(answer.get()));
  std::vector<Arguments> all = options;
  all.push_back({"-loglevel", "quiet", "-show_entries", entries, "-of", "compact"});
  if (!wait_for(start_program("ffprobe", all, {{STDOUT_FILENO, output}}))) {
    return false;
  }
  std::ifstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    take(Probed(line));
  }
  return true;
}

}  // namespace sidelight
