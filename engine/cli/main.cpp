#include <cstdio>
#include <new>

#include "base/error.hpp"
#include "cli/command_line.hpp"

namespace {

enum ExitStatus { done = 0, failed = 1, wrong_input = 2, diverged = 3 };

int report(const char* message, ExitStatus status) {
  std::fprintf(stderr, "error: %s\n", message);
  return status;
}

}  // namespace

int main(int count, char** arguments) {
  // Keeps results and progress in order when both go to one log.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  try {
    sidelight::run_command_line(count, arguments);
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
