#include "base/parallel.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "base/context.hpp"
#include "base/control_groups.hpp"
#include "base/work_progress.hpp"

namespace sidelight {

namespace {

std::optional<int> threads_in(const char* variable) {
  const char* value = std::getenv(variable);
  const long threads = value != nullptr ? std::strtol(value, nullptr, 10) : 0;
  return threads >= 1 && threads <= most_threads ? std::optional(static_cast<int>(threads)) : std::nullopt;
}

}  // namespace

int default_threads() {
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
  return threads_in("OMP_NUM_THREADS")
      .value_or(std::min({cores, cores_by_quota(), threads_in("SLURM_CPUS_PER_TASK").value_or(cores)}));
}

void for_each_index(int64_t count, int threads, const std::function<void(int64_t)>& work) {
  std::atomic<int64_t> next = 0;
  std::mutex failure_lock;
  std::exception_ptr failure;
  int64_t failed_index = count;

  const auto drain = [&] {
    for (int64_t index = next++; index < count; index = next++) {
      try {
        throw_if_stop_requested();
        work(index);
      } catch (...) {
        next = count;
        const std::scoped_lock lock(failure_lock);
        if (index < failed_index) {
          failed_index = index;
          failure = std::current_exception();
        }
      }
    }
  };
  {
    std::vector<std::jthread> helpers;
    for (int64_t thread = 1; thread < std::min<int64_t>(threads, count); ++thread) {
      helpers.emplace_back(in_current_scope(drain));
    }
    drain();
  }
  if (failure) {
    std::rethrow_exception(failure);
  }
}

void for_each_index(const char* title, int64_t count, int threads, const std::function<void(int64_t)>& work) {
  WorkProgress progress(title, count);
  for_each_index(count, threads, [&](int64_t index) {
    work(index);
    progress.advance();
  });
}

}  // namespace sidelight
