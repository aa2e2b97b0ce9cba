// The `mpirun` beside the program. It runs Open MPI's, and mends two of its faults: that one exits with 0
// when it loses a host, and it waits for a host behind a cut link even after the job has failed.
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>

namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds time_to_end(15);
/// Open MPI tells of a failed job only in words. The first are a rank's own.
constexpr std::array failures{"error: a rank is lost", "has lost communication with a remote daemon",
                              "exited with non-zero status", "exited on signal", "MPI_ABORT was invoked"};

volatile std::sig_atomic_t child = 0;

/// An installed tree has its own, which must be told where it now is.
std::string find_mpirun() {
  const fs::path prefix =
      fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib/sidelight/mpi";
  if (!fs::exists(prefix)) {
    return SIDELIGHT_MPIEXEC;
  }
  for (const char* variable : {"OPAL_PREFIX", "PRTE_PREFIX", "PMIX_PREFIX"}) {
    setenv(variable, prefix.c_str(), /*replace=*/1);
  }
  // It lacks the module that compresses the lists of very large jobs.
  setenv("PMIX_MCA_pcompress_base_silence_warning", "1", /*replace=*/0);
  return prefix / "bin/mpirun";
}

void pass_on_signals() {
  struct sigaction action{};
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  action.sa_sigaction = [](int signal, siginfo_t* from, void*) {
    // Those of the terminal have reached it already.
    if (from->si_code != SI_KERNEL) {
      kill(child, signal);
    }
  };
  for (const int signal : {SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2}) {
    sigaction(signal, &action, nullptr);
  }
  std::signal(SIGPIPE, SIG_IGN);
}

/// Copies the child's standard error, and notes when it first tells of a failure.
class Errors {
 public:
  explicit Errors(int descriptor) : source_{.fd = descriptor, .events = POLLIN} {}

  std::optional<Clock::time_point> failed_at;

  /// Whether any came in that time.
  bool copy(int milliseconds) {
    std::array<char, 4096> buffer{};
    if (poll(&source_, 1, milliseconds) <= 0) {
      return false;
    }
    const ssize_t size = read(source_.fd, buffer.data(), buffer.size());
    if (size <= 0) {
      source_.fd = -1;
      return false;
    }
    std::fwrite(buffer.data(), 1, size, stderr);
    recent_.erase(0, recent_.size() - std::min(recent_.size(), buffer.size())).append(buffer.data(), size);
    const auto is_said = [&](const char* words) { return recent_.find(words) != std::string::npos; };
    if (!failed_at && std::ranges::any_of(failures, is_said)) {
      failed_at = Clock::now();
    }
    return true;
  }

 private:
  pollfd source_;
  std::string recent_;
};

int supervise(Errors errors) {
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    errors.copy(/*milliseconds=*/50);
    if (errors.failed_at && Clock::now() > *errors.failed_at + time_to_end) {
      std::fputs("mpirun: the job has failed, and a host does not answer; its ranks end by themselves\n",
                 stderr);
      kill(child, SIGKILL);
      return 1;
    }
  }
  while (errors.copy(/*milliseconds=*/0)) {
  }
  if (WIFSIGNALED(status)) {
    return 128 + WTERMSIG(status);
  }
  return std::max(WEXITSTATUS(status), errors.failed_at ? 1 : 0);
}

}  // namespace

int main(int /*count*/, char** arguments) {
  std::string mpirun = find_mpirun();
  std::array<int, 2> ends{};
  const pid_t process = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (process == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(ends[1], STDERR_FILENO);
    arguments[0] = mpirun.data();
    execv(arguments[0], arguments);
  }
  if (process <= 0) {
    std::perror(("cannot start " + mpirun).c_str());
    return 1;
  }
  child = process;
  close(ends[1]);
  pass_on_signals();
  return supervise(Errors(ends[0]));
}
