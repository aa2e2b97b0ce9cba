#include "base/control_groups.hpp"

#include <algorithm>
#include <climits>
#include <fstream>

#include "base/text.hpp"

namespace sidelight {

std::vector<fs::path> control_groups(const std::string& controller, const fs::path& root) {
  std::vector<fs::path> folders;
  // Each line is NUMBER:CONTROLLERS:GROUP, and version 2 names no controllers.
  std::ifstream groups(root / "proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string path;
  while (std::getline(groups, number, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, path)) {
    if (!controllers.empty() && std::ranges::count(split(controllers, ','), controller) == 0) {
      continue;
    }
    folders.push_back(root / "sys/fs/cgroup" / controllers);
    for (const fs::path& part : fs::path(path).relative_path()) {
      folders.push_back(folders.back() / part);
    }
  }
  return folders;
}

int cores_by_quota(const fs::path& root) {
  int64_t cores = INT_MAX;
  for (const fs::path& group : control_groups("cpu", root)) {
    int64_t quota = 0;
    int64_t period = 0;
    if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
      std::ifstream(group / "cpu.cfs_quota_us") >> quota;
      std::ifstream(group / "cpu.cfs_period_us") >> period;
    }
    // Rounded down, since all threads wait for one that is throttled.
    if (quota > 0 && period > 0) {
      cores = std::clamp<int64_t>(quota / period, 1, cores);
    }
  }
  return static_cast<int>(cores);
}

}  // namespace sidelight
