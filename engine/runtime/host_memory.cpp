#include "runtime/host_memory.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "base/control_groups.hpp"

namespace sidelight {

size_t process_memory_bytes(const fs::path& root) {
  size_t bytes = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<size_t>(sysconf(_SC_PAGE_SIZE));
  for (const fs::path& group : control_groups("memory", root)) {
    for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
      if (size_t limit = 0; std::ifstream(group / file) >> limit) {
        bytes = std::min(bytes, limit);
      }
    }
  }
  return bytes;
}

size_t address_space_bytes(int threads) {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) {
    return SIZE_MAX;
  }
  // Measured once, so that the answer does not fall as the room is put to use.
  static const size_t of_libraries = [] {
    size_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    return pages * static_cast<size_t>(sysconf(_SC_PAGE_SIZE));
  }();
  // As many threads read the next batch as compute, and each has a stack.
  const size_t taken = of_libraries + 2 * static_cast<size_t>(threads) * (size_t{8} << 20U);
  return limit.rlim_cur - std::min<size_t>(limit.rlim_cur, taken);
}

}  // namespace sidelight
