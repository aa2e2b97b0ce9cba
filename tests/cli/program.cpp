#include "program.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <thread>

#include "base/stopwatch.hpp"

namespace sidelight::testing {

Process::Process(const fs::path& executable, const Words& arguments) {
  std::vector<char*> words{const_cast<char*>(executable.c_str())};
  for (const std::string& argument : arguments) {
    words.push_back(const_cast<char*>(argument.c_str()));
  }
  words.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, (scratch_ / "output").c_str(), O_WRONLY | O_CREAT,
                                   0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  const int error = posix_spawnp(&id_, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  REQUIRE(error == 0);
}

Process::Process(const Words& arguments) : Process(SIDELIGHT_PROGRAM, arguments) {}

Process::~Process() {
  if (id_ != 0) {
    send(SIGKILL);
    waitpid(id_, nullptr, 0);
  }
}

void Process::send(int signal) const {
  kill(id_, signal);
}

void Process::wait_for_lines(const fs::path& file, int64_t lines) const {
  const auto count_lines = [&] {
    std::ifstream stream(file);
    return std::count(std::istreambuf_iterator<char>(stream), {}, '\n');
  };
  for (const Stopwatch waited; count_lines() < lines;) {
    if (waited.seconds() > 120) {
      FAIL("the program made no progress: " << read_file(scratch_ / "output"));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

Outcome Process::wait() {
  int status = 0;
  waitpid(std::exchange(id_, 0), &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read_file(scratch_ / "output")};
}

Outcome sidelight(const Words& arguments) {
  return Process(arguments).wait();
}

namespace {

std::string expect_status(int status, const Words& arguments) {
  const Outcome outcome = sidelight(arguments);
  INFO(outcome.output);
  REQUIRE(outcome.status == status);
  return outcome.output;
}

}  // namespace

std::string succeed(const Words& arguments) {
  return expect_status(0, arguments);
}

std::string refuse(const Words& arguments) {
  return expect_status(2, arguments);
}

Words train_words(const TinyProject& project, const std::string& run, const Words& more) {
  Words words{
      "train", project.manifest(), "--out", project / run, "--set", "regularizer.side_information.gamma=20"};
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

nlohmann::json read_json(const fs::path& file) {
  return nlohmann::json::parse(read_file(file));
}

std::vector<nlohmann::json> read_json_lines(const fs::path& file) {
  std::vector<nlohmann::json> lines;
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) {
    lines.push_back(nlohmann::json::parse(line));
  }
  return lines;
}

std::map<std::string, std::string> files_in(const fs::path& folder) {
  std::map<std::string, std::string> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    files[entry.path().filename()] = entry.is_regular_file() ? read_file(entry.path()) : "";
  }
  return files;
}

void check_same_run(const fs::path& a, const fs::path& b) {
  for (const char* file : {"encoder.safetensors", "metrics.jsonl"}) {
    INFO(file);
    CHECK((read_file(a / file) == read_file(b / file)));
  }
  CHECK(read_json(a / "results.json")["eval"] == read_json(b / "results.json")["eval"]);
}

}  // namespace sidelight::testing
