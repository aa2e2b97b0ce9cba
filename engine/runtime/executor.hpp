#pragma once

#include <deque>

#include "runtime/constants.hpp"
#include "runtime/plan.hpp"
#include "runtime/state_store.hpp"

namespace sidelight {

/// An output on its way from the device.
class PendingOutput {
 public:
  PendingOutput(Backend& backend, const void* address, const TensorType& type)
      : value_(std::make_unique<HostTensor>(type)),
        wait_(backend.download_later(value_->data(), address, type.bytes())) {}

  /// Waits for the run that made it, and for no later one. Call it once.
  HostTensor take() {
    wait_();
    return std::move(*value_);
  }

 private:
  std::unique_ptr<HostTensor> value_;
  std::function<void()> wait_;
};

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
  /// Sets `count` rows of the input, from `first` on, to the leading rows of `rows`.
  void set_rows(const std::string& name, int64_t first, const HostTensor& rows, int64_t count);
  /// Does nothing if the graph has no such input.
  void set_scalar(const std::string& name, double value);

  void run();
  /// Runs op by op with the same results. Throws Diverged, naming the op and its module, at the first
  /// output that is not finite.
  void run_checked();

  HostTensor output(const std::string& name) const { return fetch(plan_.graph().outputs.at(name)); }
  /// For a small output. Does not wait for the run.
  PendingOutput output_later(const std::string& name) const;
  double scalar(const std::string& name) const { return output(name).numbers().at(0); }

  /// One for each node that is neither a view nor constant, in order, and then the copies into states.
  const std::vector<Launch>& launches() const { return launches_; }
  /// The node of each launch, up to those copies.
  const std::vector<const Node*>& launched_nodes() const { return launched_nodes_; }

 private:
  std::byte* address(ValueId value) const;
  HostTensor fetch(ValueId value) const;
  void add_node_launches();
  void repeat_loops();
  void add_state_copies();
  void start_run();

  Plan plan_;
  std::map<std::string, std::byte*> state_addresses_;
  /// The counts of changes of the states that a run writes.
  std::vector<uint64_t*> written_states_;
  DeviceMemory arena_;
  Constants constants_;
  std::deque<Kernel> copy_kernels_;
  std::vector<Launch> launches_;
  std::vector<const Node*> launched_nodes_;
  std::function<void()> program_;
};

}  // namespace sidelight
