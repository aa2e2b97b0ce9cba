#include "verify/check_runner.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <numeric>
#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/load_backend.hpp"
#include "runtime/switches.hpp"
#include "verify/child_process.hpp"
#include "verify/route_recorder.hpp"

namespace sidelight {
namespace {

/// Each takes a few hundred MiB of a GPU.
constexpr int most_check_processes = 4;

/// Returns the result as CBOR, which unlike JSON holds an infinite error and any bytes.
std::string run_check_here(const Check& check, const std::string& device, int threads,
                           std::vector<std::string> disabled) {
  disabled.push_back(check.disabled);
  setenv(switches_variable, join(disabled, ",").c_str(), /*replace=*/1);
  RouteRecorder backend(load_backend(device, {.threads = threads}));
  nlohmann::json answer;
  try {
    const Finding finding = check.run(backend);
    backend.finish();
    answer["finding"] = {finding.error, finding.bound, finding.place};
    answer["message"] = finding.passes() ? backend.wrong_route(check) : finding.place + " is wrong";
  } catch (const std::exception& failure) {
    answer["message"] = failure.what();
  }
  answer["routes"] = backend.describe();
  std::string bytes;
  nlohmann::json::to_cbor(answer, bytes);
  return bytes;
}

CheckResult take_check_result(ChildProcess& process) {
  CheckResult result{.seconds = process.seconds()};
  try {
    const nlohmann::json answer = nlohmann::json::from_cbor(process.result());
    result.message = answer.at("message");
    result.routes = answer.at("routes");
    if (answer.contains("finding")) {
      result.finding = {answer["finding"][0], answer["finding"][1], answer["finding"][2]};
    }
  } catch (const Error& fault) {
    result.message = fault.what();
  }
  result.status = result.message.empty() ? CheckResult::Status::ok : CheckResult::Status::failed;
  return result;
}

std::string_view kind_of_check(const Check& check) {
  return std::string_view(check.name).substr(0, check.name.find(','));
}

/// Opening a GPU takes far longer than most checks, so a process goes on to the next check until one fails.
class CheckPool {
 public:
  CheckPool(const std::vector<Check>& checks, std::function<std::string(size_t)> serve, int processes,
            unsigned check_seconds)
      : checks_(checks),
        serve_(std::move(serve)),
        check_seconds_(check_seconds),
        workers_(processes),
        waiting_(checks.size()) {
    std::iota(waiting_.begin(), waiting_.end(), 0);
  }

  bool is_busy() const { return std::ranges::any_of(workers_, &Worker::is_busy); }

  void start_what_can_start() {
    for (Worker& worker : workers_) {
      if (!worker.is_busy() && may_start_next()) {
        if (!worker.process) {
          worker.process.emplace(serve_);
        }
        worker.check = waiting_.front();
        waiting_.pop_front();
        worker.process->start(*worker.check, (checks_[*worker.check].runs_alone ? 5 : 1) * check_seconds_);
      }
    }
  }

  /// Waits until at least one has ended.
  void collect(const std::function<void(size_t, const CheckResult&)>& report) {
    while (std::ranges::none_of(workers_, &Worker::is_done)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    for (Worker& worker : workers_) {
      if (worker.is_done()) {
        const size_t index = *std::exchange(worker.check, std::nullopt);
        if (worker.process->is_overdue()) {
          put_off_checks_like(checks_[index]);
        }
        const CheckResult result = take_check_result(*worker.process);
        // One CUDA fault spoils a process for good.
        if (result.status != CheckResult::Status::ok) {
          worker.process.reset();
        }
        report(index, result);
      }
    }
  }

 private:
  struct Worker {
    std::optional<ChildProcess> process;
    std::optional<size_t> check;

    bool is_busy() const { return check.has_value(); }
    bool is_done() const { return is_busy() && process->is_done(); }
  };

  bool may_start_next() const {
    const auto runs_alone = [&](const Worker& worker) {
      return worker.check && checks_[*worker.check].runs_alone;
    };
    return !waiting_.empty() &&
           (checks_[waiting_.front()].runs_alone ? !is_busy() : std::ranges::none_of(workers_, runs_alone));
  }

  /// They would probably hang too, and use up the time of all the others.
  void put_off_checks_like(const Check& hung) {
    std::ranges::stable_partition(
        waiting_, [&](size_t index) { return kind_of_check(checks_[index]) != kind_of_check(hung); });
  }

  const std::vector<Check>& checks_;
  std::function<std::string(size_t)> serve_;
  unsigned check_seconds_;
  std::vector<Worker> workers_;
  std::deque<size_t> waiting_;
};

}  // namespace

void run_checks(const std::vector<Check>& checks, const std::string& device, int threads, CheckLimits limits,
                const std::function<void(size_t index, const CheckResult&)>& report) {
  const int processes = std::min(threads, most_check_processes);
  const std::vector<std::string> disabled = disabled_switches();
  const auto serve = [&](size_t index) { return run_check_here(checks[index], device, processes, disabled); };
  CheckPool pool(checks, serve, processes, limits.check_seconds);
  const Stopwatch stopwatch;
  for (pool.start_what_can_start(); pool.is_busy();) {
    pool.collect(report);
    if (!limits.total_seconds || stopwatch.seconds() < *limits.total_seconds) {
      pool.start_what_can_start();
    }
  }
}

}  // namespace sidelight
