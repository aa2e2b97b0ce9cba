#include <algorithm>
#include <cmath>
#include <deque>
#include <sstream>

#include "base/console.hpp"
#include "cli/commands.hpp"
#include "runtime/load_backend.hpp"
#include "verify/checks.hpp"
#include "verify/child_process.hpp"

namespace sidelight {
namespace {

/// A card newer than the build compiles the kernels in its first process.
constexpr unsigned most_seconds_a_check = 600;
/// Each takes a few hundred MiB of a GPU.
constexpr int most_processes = 4;

struct Device {
  std::string hardware;
  bool has_bf16;
};

/// In a process of its own, since one that has opened a GPU cannot fork.
Device ask_about(const std::string& name) {
  const auto describe = [&] {
    const std::unique_ptr<Backend> backend = load_backend(name, {});
    return (backend->computes_in(DType::bf16) ? "y" : "n") + backend->hardware();
  };
  const std::string answer = ChildProcess(describe, most_seconds_a_check).result();
  return {answer.substr(1), answer[0] == 'y'};
}

std::string run_here(const Check& check, const DeviceArguments& device) {
  const std::unique_ptr<Backend> backend =
      load_backend(device.device, {.threads = std::min(device.threads, most_processes)});
  const Finding finding = check.run(*backend);
  backend->finish();
  return fmt::format("{} {} {}", finding.error, finding.bound, finding.place);
}

/// Returns whether it passed.
bool print_row(const std::string& name, size_t width, ChildProcess& process) {
  try {
    std::istringstream answer(process.result());
    std::string error;
    Finding finding;
    std::getline(answer >> error >> finding.bound >> std::ws, finding.place);
    finding.error = std::strtod(error.c_str(), nullptr);
    say("{:<{}}   {:>7.1e}   {:>7.1e}   {}", name, width, finding.error, finding.bound,
        finding.passes() ? "ok" : "FAIL: " + finding.place);
    return finding.passes();
  } catch (const Error& fault) {
    say("{:<{}}   {:>7}   {:>7}   FAIL: {}", name, width, "-", "-", fault.what());
    return false;
  }
}

std::vector<Check> choose_checks(const std::string& filter, const Device& device) {
  std::vector<Check> checks = op_checks();
  std::ranges::copy(step_checks(), std::back_inserter(checks));
  std::erase_if(checks, [&](const Check& check) {
    return check.name.find(filter) == std::string::npos ||
           (check.precision == DType::bf16 && !device.has_bf16);
  });
  if (checks.empty()) {
    throw InputError(
        "no check of this backend has '{}' in its name; names are like 'op small relu, f32', "
        "'update adam, f32' and 'step NAME, bf16'",
        filter);
  }
  return checks;
}

}  // namespace

void gpu_check_command(const std::string& filter, const DeviceArguments& device) {
  const Device found = ask_about(device.device);
  const std::vector<Check> checks = choose_checks(filter, found);
  say("Comparing {} ({}) with reference{}", device.device, found.hardware,
      found.has_bf16 ? "" : "; it has no bf16");
  const auto length = [](const Check& check) { return check.name.size(); };
  const size_t width = length(*std::ranges::max_element(checks, {}, length));
  say("{:<{}}   {:>7}   {:>7}", "check", width, "error", "bound");

  std::deque<ChildProcess> running;
  auto next = checks.begin();
  size_t failures = 0;
  for (const Check& check : checks) {
    for (; next != checks.end() && std::ssize(running) < std::min(device.threads, most_processes); ++next) {
      running.emplace_back([&] { return run_here(*next, device); }, most_seconds_a_check);
    }
    failures += print_row(check.name, width, running.front()) ? 0 : 1;
    running.pop_front();
  }
  if (failures > 0) {
    throw Error("{} of {} checks failed", failures, checks.size());
  }
  say("All {} checks passed.", checks.size());
}

}  // namespace sidelight
