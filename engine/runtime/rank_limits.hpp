#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace sidelight {

/// How long ranks wait for each other.
struct RankLimits {
  /// For a rank that sends nothing: it is frozen, or its host or link is down.
  double silent_seconds = 0;
  /// For one that still answers, while no rank gets any further.
  double stuck_seconds = 0;
  /// Rises whenever this rank gets further.
  std::shared_ptr<std::atomic<uint64_t>> advances;
  /// Gets the reason, on another thread. It must end the process, since a collective cannot be cancelled.
  std::function<void(const std::string&)> give_up;
};

/// The type of the MPI module's `sidelight_limit_ranks`, which is called before its `sidelight_ranks`.
using RankLimitsEntryPoint = void(const RankLimits&);

}  // namespace sidelight
