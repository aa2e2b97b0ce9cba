#include "base/parallel.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "base/context.hpp"
#include "base/work_progress.hpp"

namespace sidelight {

int default_threads() {
  if (const char* variable = std::getenv("OMP_NUM_THREADS")) {
    if (const long threads = std::strtol(variable, nullptr, 10); threads >= 1 && threads <= most_threads) {
      return static_cast<int>(threads);
    }
  }
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    return CPU_COUNT(&allowed);
  }
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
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
