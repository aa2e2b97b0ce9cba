#include "verify/child_process.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <utility>

#include "base/error.hpp"

namespace sidelight {
namespace {

/// The first byte of a child's message.
enum Outcome : char { returned = 'R', refused = 'I', failed = 'E' };

[[noreturn]] void work_and_exit(const std::function<std::string()>& work, int pipe) {
  std::string message;
  try {
    message = static_cast<char>(returned) + work();
  } catch (const InputError& error) {
    message = static_cast<char>(refused) + std::string(error.what());
  } catch (const std::exception& error) {
    message = static_cast<char>(failed) + std::string(error.what());
  }
  const bool is_sent = write(pipe, message.data(), message.size()) == std::ssize(message);
  // The exit handlers are the parent's.
  _exit(is_sent ? 0 : 1);
}

}  // namespace

ChildProcess::ChildProcess(const std::function<std::string()>& work, unsigned most_seconds)
    : most_seconds_(most_seconds) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) {
    throw Error("cannot open a pipe: {}", std::strerror(errno));
  }
  std::fflush(nullptr);
  id_ = fork();
  if (id_ == 0) {
    std::signal(SIGALRM, SIG_DFL);
    alarm(most_seconds);
    work_and_exit(work, ends[1]);
  }
  const int reason = errno;
  close(ends[1]);
  pipe_ = ends[0];
  if (id_ < 0) {
    close(pipe_);
    throw Error("cannot start a process: {}", std::strerror(reason));
  }
}

ChildProcess::~ChildProcess() {
  if (id_ > 0) {
    kill(id_, SIGKILL);
    wait_for_end();
  }
  close(pipe_);
}

int ChildProcess::wait_for_end() {
  int status = 0;
  waitpid(std::exchange(id_, 0), &status, 0);
  return status;
}

std::string ChildProcess::result() {
  std::string message;
  std::array<char, 4096> piece{};
  for (ssize_t count = 0; (count = read(pipe_, piece.data(), piece.size())) > 0;) {
    message.append(piece.data(), count);
  }
  const int status = wait_for_end();
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM) {
    throw Error("it was stopped after {} seconds", most_seconds_);
  }
  if (WIFSIGNALED(status)) {
    throw Error("its process crashed ({})", strsignal(WTERMSIG(status)));
  }
  if (WEXITSTATUS(status) != 0 || message.empty()) {
    throw Error("its process ended early, with status {}", WEXITSTATUS(status));
  }
  if (message[0] == refused) {
    throw InputError("{}", message.substr(1));
  }
  if (message[0] == failed) {
    throw Error("{}", message.substr(1));
  }
  return message.substr(1);
}

}  // namespace sidelight
