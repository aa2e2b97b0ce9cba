#include <malloc.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <new>
#include <thread>

#include "api/cluster.hpp"
#include "cli/command_line.hpp"
#include "cli/signals.hpp"
#include "cli/terminal.hpp"

namespace sidelight {
namespace {

enum ExitStatus { done = 0, failed = 1, wrong_input = 2, diverged = 3 };

int fail_with(const Context& context, const char* message, ExitStatus status) {
  if (rank_index(context) == 0) {
    remark("error: {}", message);
  } else {
    // Most faults strike every rank. The first then puts the run folder in order, says why once, and ends
    // this one. After a divergence it has a checkpoint to read first.
    std::this_thread::sleep_for(std::chrono::seconds(status == diverged ? 60 : 2));
    remark("error on rank {}: {}", rank_index(context), message);
  }
  abort_cluster(context, status);
  return status;
}

/// Output that nobody reads any more is no loss, but a file that was cut short is.
void need_whole_output() {
  struct stat output{};
  if (std::ferror(stdout) != 0 && fstat(STDOUT_FILENO, &output) == 0 && S_ISREG(output.st_mode)) {
    throw Error("cannot write all of the standard output; make room, and run the same command again");
  }
}

/// One rank cannot start again without the others.
[[noreturn]] void leave_lost_gpu(const Context& context, bool is_avoidable, char** arguments) {
  if (is_avoidable && context.ranks == nullptr) {
    remark("The command starts again without it");
    execv("/proc/self/exe", arguments);
  }
  remark("error: the GPU is lost to this process{}",
         is_avoidable ? ". The same command now avoids the fault" : "");
  std::_Exit(failed);
}

int run_program(int count, char** arguments) {
  // A limit on the size of files then fails the write, as a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
  // Each thread would otherwise reserve 64 MiB for its heap, which counts against `ulimit -v`.
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    mallopt(M_ARENA_MAX, 1);
  }
  Context context;
  print_to_terminal(context);
  context.should_stop = has_caught_stop_signal;
  context.on_stoppable_work = catch_stop_signals;
  context.on_gpu_lost = [&](bool is_avoidable) { leave_lost_gpu(context, is_avoidable, arguments); };
  const ContextScope scope(context);
  try {
    run_command_line(count, arguments, context);
    need_whole_output();
    leave_cluster(context);
    return done;
  } catch (const InputError& error) {
    return fail_with(context, error.what(), wrong_input);
  } catch (const Diverged& error) {
    return fail_with(context, error.what(), diverged);
  } catch (const std::bad_alloc&) {
    return fail_with(context, "out of memory", failed);
  } catch (const std::exception& error) {
    return fail_with(context, error.what(), failed);
  }
}

}  // namespace
}  // namespace sidelight

int main(int count, char** arguments) {
  return sidelight::run_program(count, arguments);
}
