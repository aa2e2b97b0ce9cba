#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <new>
#include <thread>

#include "base/console.hpp"
#include "base/error.hpp"
#include "cli/command_line.hpp"
#include "runtime/launcher.hpp"

namespace {

enum ExitStatus { done = 0, failed = 1, wrong_input = 2, diverged = 3 };

int report(const char* message, ExitStatus status) {
  const sidelight::Ranks& ranks = sidelight::joined_ranks();
  if (ranks.is_first()) {
    sidelight::remark("error: {}", message);
  } else {
    // Most faults strike every rank. The first then puts the run folder in order, says why once, and ends
    // this one. After a divergence it has a checkpoint to read first.
    std::this_thread::sleep_for(std::chrono::seconds(status == diverged ? 60 : 2));
    sidelight::remark("error on rank {}: {}", ranks.index, message);
  }
  ranks.abort(status);
  return status;
}

/// Output that nobody reads any more is no loss, but a file that was cut short is.
void need_whole_output() {
  struct stat output{};
  if (std::ferror(stdout) != 0 && fstat(STDOUT_FILENO, &output) == 0 && S_ISREG(output.st_mode)) {
    throw sidelight::Error(
        "cannot write all of the standard output; make room, and run the same command again");
  }
}

}  // namespace

int main(int count, char** arguments) {
  // Keeps results and progress in order when both go to one log.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  // A limit on the size of files then fails the write, as a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    sidelight::run_command_line(count, arguments);
    need_whole_output();
    sidelight::joined_ranks().leave();
    return done;
  } catch (const sidelight::InputError& error) {
    return report(error.what(), wrong_input);
  } catch (const sidelight::Diverged& error) {
    return report(error.what(), diverged);
  } catch (const std::bad_alloc&) {
    return report("out of memory", failed);
  } catch (const std::exception& error) {
    return report(error.what(), failed);
  }
}
