#include <cstdio>
#include <new>
#include <thread>

#include "base/error.hpp"
#include "cli/command_line.hpp"
#include "runtime/launcher.hpp"

namespace {

enum ExitStatus { done = 0, failed = 1, wrong_input = 2, diverged = 3 };

int report(const char* message, ExitStatus status) {
  const sidelight::Ranks& ranks = sidelight::joined_ranks();
  if (ranks.is_first()) {
    std::fprintf(stderr, "error: %s\n", message);
  } else {
    // Most faults strike every rank. The first then puts the run folder in order, says why once, and ends
    // this one. After a divergence it has a checkpoint to read first.
    std::this_thread::sleep_for(std::chrono::seconds(status == diverged ? 60 : 2));
    std::fprintf(stderr, "error on rank %d: %s\n", ranks.index, message);
  }
  ranks.abort(status);
  return status;
}

}  // namespace

int main(int count, char** arguments) {
  // Keeps results and progress in order when both go to one log.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  try {
    sidelight::run_command_line(count, arguments);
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
