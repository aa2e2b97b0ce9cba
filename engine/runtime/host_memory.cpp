#include "runtime/host_memory.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace sidelight {
namespace {

/// The least in the group's file and in those of the groups above it. "max" and a missing file set none.
size_t least_limit(const fs::path& mount, fs::path group, const char* file) {
  size_t least = SIZE_MAX;
  for (;; group = group.parent_path()) {
    if (size_t limit = 0; std::ifstream(mount / group / file) >> limit) {
      least = std::min(least, limit);
    }
    if (group.empty()) {
      return least;
    }
  }
}

}  // namespace

size_t process_memory_bytes(const fs::path& root) {
  size_t bytes = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<size_t>(sysconf(_SC_PAGE_SIZE));
  const fs::path mount = root / "sys/fs/cgroup";
  // Each line is NUMBER:CONTROLLERS:GROUP, and version 2 names no controllers.
  std::ifstream groups(root / "proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string path;
  while (std::getline(groups, number, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, path)) {
    const fs::path group = fs::path(path).relative_path();
    if (controllers.empty()) {
      bytes = std::min(bytes, least_limit(mount, group, "memory.max"));
    } else if (controllers.find("memory") != std::string::npos) {
      bytes = std::min(bytes, least_limit(mount / controllers, group, "memory.limit_in_bytes"));
    }
  }
  return bytes;
}

}  // namespace sidelight
