#pragma once

#include <cstdint>
#include <functional>

namespace sidelight {

constexpr int most_threads = 1024;

/// OMP_NUM_THREADS, as job schedulers set it, or else the cores that this process may use.
int default_threads();

/// Calls `work` for each index below `count` on up to `threads` threads. If calls throw, the exception of
/// the lowest index is rethrown. A request to stop throws Interrupted. For host work such as decoding;
/// kernels use their backend's threads.
void for_each_index(int64_t count, int threads, const std::function<void(int64_t)>& work);
/// The same, shown as progress under that title.
void for_each_index(const char* title, int64_t count, int threads, const std::function<void(int64_t)>& work);

}  // namespace sidelight
