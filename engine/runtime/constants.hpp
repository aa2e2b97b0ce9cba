#pragma once

#include <deque>
#include <map>
#include <optional>

#include "runtime/plan.hpp"
#include "runtime/state_store.hpp"

namespace sidelight {

/// What a plan computes or packs once from the states that it only reads. Those are fixed only within the
/// plan: a checkpoint or another plan's step may change them, and then all is made again.
class Constants {
 public:
  /// The plan and the states must outlive this.
  Constants(const Plan& plan, const StateStore& states);

  /// Call it for each node's launch in turn. It gives the launch its packed input, if the plan keeps one.
  /// Returns whether the launch is a constant node's, which refresh() then runs.
  bool bind(size_t node, Launch& launch);
  /// Makes the constants if they are new or stale. It may use any of the arena that holds no input.
  void refresh();

 private:
  const Plan& plan_;
  DeviceMemory packed_{nullptr, nullptr};
  std::map<size_t, const PackedConstant*> by_node_;
  std::deque<Kernel> packers_;
  std::vector<Launch> launches_;
  /// The counts of changes of the states that the constants are made from.
  std::vector<const uint64_t*> changes_;
  std::optional<uint64_t> changes_when_made_;
};

}  // namespace sidelight
