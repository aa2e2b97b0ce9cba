#pragma once

#include <deque>

#include "runtime/plan.hpp"
#include "runtime/state_store.hpp"

namespace sidelight {

/// A plan with its arena, bound to a store of states that must outlive it. All memory is allocated here.
class Executor {
 public:
  Executor(Plan plan, const StateStore& states);
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  ~Executor() = default;

  const Plan& plan() const { return plan_; }

  /// The value stays until it is set again.
  void set_input(const std::string& name, const HostTensor& value);
  /// Does nothing if the graph has no such input.
  void set_scalar(const std::string& name, double value);

  void run() { program_(); }
  /// Runs op by op with the same results. Throws Diverged, naming the op and its module, at the first
  /// output that is not finite.
  void run_checked();

  HostTensor output(const std::string& name) const { return fetch(plan_.graph().outputs.at(name)); }
  double scalar(const std::string& name) const { return output(name).numbers().at(0); }

 private:
  std::byte* address(ValueId value) const;
  HostTensor fetch(ValueId value) const;
  void add_node_launches();
  void add_state_copies();

  Plan plan_;
  std::map<std::string, std::byte*> state_addresses_;
  DeviceMemory arena_;
  std::deque<Kernel> copy_kernels_;
  std::vector<Launch> launches_;
  /// The node of each launch, up to the copies into states that end the list.
  std::vector<const Node*> launched_nodes_;
  std::function<void()> program_;
};

}  // namespace sidelight
