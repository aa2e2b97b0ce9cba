// Slurm and containers limit a process through its control groups.
#pragma once

#include <vector>

#include "base/files.hpp"

namespace sidelight {

/// The folders of this process's groups for a controller such as "cpu", and of those above them, whose limits
/// count too. `root` is the folder above proc and sys.
std::vector<fs::path> control_groups(const std::string& controller, const fs::path& root = "/");

/// The whole cores that their quotas of time come to, at least 1. INT_MAX without a quota.
int cores_by_quota(const fs::path& root = "/");

}  // namespace sidelight
