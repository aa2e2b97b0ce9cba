#include "verify/child_process.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <thread>
#include <utility>

#include "base/error.hpp"

namespace sidelight {
namespace {

enum class Outcome : size_t { returned, refused, failed };

/// The answer's text follows it.
struct AnswerHeader {
  Outcome outcome;
  size_t bytes;
};

bool send_all(int socket, const void* data, size_t bytes) {
  return std::cmp_equal(send(socket, data, bytes, MSG_NOSIGNAL), bytes);
}

bool receive_all(int socket, void* data, size_t bytes) {
  return bytes == 0 || std::cmp_equal(recv(socket, data, bytes, MSG_WAITALL), bytes);
}

[[noreturn]] void serve_and_exit(const std::function<std::string(size_t)>& serve, int socket) {
  // A child that hangs must not outlive its parent, with a GPU in its hands.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  Outcome outcome = Outcome::returned;
  for (size_t task = 0; outcome == Outcome::returned && receive_all(socket, &task, sizeof task);) {
    std::string text;
    try {
      text = serve(task);
    } catch (const std::exception& error) {
      outcome = dynamic_cast<const InputError*>(&error) != nullptr ? Outcome::refused : Outcome::failed;
      text = error.what();
    }
    const AnswerHeader header{outcome, text.size()};
    if (!send_all(socket, &header, sizeof header) || !send_all(socket, text.data(), text.size())) {
      break;
    }
  }
  // The exit handlers are the parent's.
  _exit(0);
}

}  // namespace

ChildProcess::ChildProcess(const std::function<std::string()>& work, unsigned most_seconds)
    : ChildProcess([&](size_t /*task*/) { return work(); }) {
  start(0, most_seconds);
  shutdown(socket_, SHUT_WR);
}

ChildProcess::ChildProcess(const std::function<std::string(size_t)>& serve) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw Error("cannot open a channel to a new process: {}", std::strerror(errno));
  }
  std::fflush(nullptr);
  id_ = fork();
  if (id_ == 0) {
    serve_and_exit(serve, ends[1]);
  }
  const int reason = errno;
  close(ends[1]);
  socket_ = ends[0];
  if (id_ < 0) {
    close(socket_);
    throw Error("cannot start a process: {}", std::strerror(reason));
  }
}

ChildProcess::~ChildProcess() {
  if (id_ > 0) {
    end();
  }
  close(socket_);
}

void ChildProcess::start(size_t task, unsigned most_seconds) {
  most_seconds_ = most_seconds;
  stopwatch_ = {};
  // If the child has died, result() says so.
  send_all(socket_, &task, sizeof task);
}

int ChildProcess::end() {
  kill(id_, SIGKILL);
  // A process that is stuck in a driver may never end.
  constexpr double patience = 5;
  int status = 0;
  for (const Stopwatch waiting; waitpid(id_, &status, WNOHANG) == 0 && waiting.seconds() < patience;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  id_ = 0;
  return status;
}

bool ChildProcess::has_sent_within(double patience) const {
  pollfd watched{.fd = socket_, .events = POLLIN};
  return poll(&watched, 1, static_cast<int>(1000 * patience)) > 0;
}

bool ChildProcess::is_done() const {
  return has_sent_within(0) || is_overdue();
}

std::string ChildProcess::result() {
  constexpr double glance = 0.1;
  while (!has_sent_within(glance)) {
    if (is_overdue()) {
      end();
      throw Error("it was stopped after {} seconds", most_seconds_);
    }
  }
  AnswerHeader header{};
  const bool has_header = receive_all(socket_, &header, sizeof header);
  std::string text(has_header ? header.bytes : 0, ' ');
  if (!has_header || !receive_all(socket_, text.data(), text.size())) {
    const int status = end();
    if (WIFSIGNALED(status)) {
      throw Error("its process crashed ({})", strsignal(WTERMSIG(status)));
    }
    throw Error("its process ended early, with status {}", WEXITSTATUS(status));
  }
  if (header.outcome == Outcome::refused) {
    throw InputError("{}", text);
  }
  if (header.outcome == Outcome::failed) {
    throw Error("{}", text);
  }
  return text;
}

}  // namespace sidelight
