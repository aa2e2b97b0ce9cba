#pragma once

#include <map>
#include <optional>

#include "runtime/plan.hpp"
#include "runtime/state_store.hpp"

namespace sidelight {

/// The memory of a plan's packed constants. A constant is fixed only within its plan: a checkpoint or another
/// plan's step may change the state, so each copy remembers which value it was made from.
class PackedConstants {
 public:
  /// The plan and the states must outlive this.
  PackedConstants(const Plan& plan, const StateStore& states);

  /// Gives the launch of that node its packed input, if the plan keeps one.
  void bind(size_t node, Arguments& arguments);
  /// Packs each constant that is new or has changed. It may use the arena's workspaces.
  void refresh();

 private:
  struct Copy {
    Kernel pack;
    Arguments arguments;
    const uint64_t* changes;
    std::optional<uint64_t> changes_when_packed;
  };

  const Plan& plan_;
  const StateStore& states_;
  DeviceMemory memory_{nullptr, nullptr};
  std::map<size_t, const PackedConstant*> by_node_;
  std::vector<Copy> copies_;
};

}  // namespace sidelight
