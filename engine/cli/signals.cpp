#include "cli/signals.hpp"

#include <atomic>
#include <csignal>

namespace sidelight {
namespace {

std::atomic<bool> stop_requested = false;

void mask_warning_signal(int how) {
  sigset_t warning;
  sigemptyset(&warning);
  sigaddset(&warning, SIGUSR1);
  pthread_sigmask(how, &warning, nullptr);
}

}  // namespace

void survive_until_stop_signals_are_caught() {
  mask_warning_signal(SIG_BLOCK);
  std::signal(SIGPIPE, SIG_IGN);
}

void catch_stop_signals() {
  // A second signal must not kill: `timeout` and job schedulers send one to the process and one to its group.
  struct sigaction action{};
  action.sa_handler = [](int) { stop_requested = true; };
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  // A scheduler's warning. Unlike SIGTERM, mpirun passes it on without killing its ranks a moment later.
  sigaction(SIGUSR1, &action, nullptr);
  mask_warning_signal(SIG_UNBLOCK);

  // A closed terminal stops the run too, except under nohup.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) {
    sigaction(SIGHUP, &action, nullptr);
  }
  std::signal(SIGPIPE, SIG_IGN);
}

bool has_caught_stop_signal() {
  return stop_requested;
}

}  // namespace sidelight
