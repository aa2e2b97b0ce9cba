// Runs checks in other processes, so that no fault in one keeps the rest from running.
#pragma once

#include <optional>

#include "verify/checks.hpp"

namespace sidelight {

struct CheckResult {
  enum class Status { not_run, ok, failed };

  Status status = Status::not_run;
  /// Absent if it threw, crashed or hung.
  std::optional<Finding> finding;
  /// Why it failed.
  std::string message;
  /// Which library or kernel computed its convolutions, attention and products.
  std::string routes;
  double seconds = 0;
};

struct CheckLimits {
  /// For each check. One that runs alone gets five times as long.
  unsigned check_seconds = 60;
  /// No check starts after that.
  std::optional<unsigned> total_seconds;
};

/// Calls `report` with each check's index as soon as it ends, in no fixed order. This process must have no
/// threads and no GPU open.
void run_checks(const std::vector<Check>& checks, const std::string& device, int threads, CheckLimits limits,
                const std::function<void(size_t index, const CheckResult&)>& report);

}  // namespace sidelight
