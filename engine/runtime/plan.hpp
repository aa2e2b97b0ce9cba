#pragma once

#include <memory>

#include "runtime/backend.hpp"
#include "runtime/memory_plan.hpp"
#include "runtime/stages.hpp"

namespace sidelight {

struct PlanOptions {
  bool fuse = true;
  bool reuse_memory = true;
  /// Of the large tensors in encoders and layers: bf16, or f32 to leave the graph's types as they are.
  DType activations = DType::f32;
  /// Activations are recomputed until the plan takes at most this many bytes, as far as that is possible.
  size_t memory_limit = SIZE_MAX;
  /// Constants are kept packed in at most this many bytes, and only as far as `memory_limit` leaves room.
  size_t packing_limit = SIZE_MAX;
};

/// A state that the graph never writes, or a kept value, as one kernel's Packing lays it out.
struct PackedConstant {
  Place place;
  /// Those that read it. They share their kernel.
  std::vector<size_t> nodes;
  /// Among the plan's packed bytes.
  size_t offset;
};

/// A graph made ready for one backend: pruned, fused, with a kernel for each node and a place for each
/// value. It holds no tensor memory, so it can tell what a run would need.
class Plan {
 public:
  Plan(Graph graph, Backend& backend, PlanOptions options = {});
  /// Recomputes no more than the stages do.
  Plan(const Stages& stages, Backend& backend, PlanOptions options);

  /// Takes the kernels that the backend gives now, and makes room for their workspaces.
  void prepare_again();

  Backend& backend() const { return *backend_; }
  const Graph& graph() const { return graph_; }
  /// Empty unless the batch runs in parts.
  const std::vector<Loop>& loops() const { return loops_; }
  int64_t parts() const { return parts_; }
  const MemoryPlan& memory() const { return memory_; }
  /// Null for a view.
  const Kernel* kernel(size_t node) const { return kernels_[node].get(); }

  /// The memory of the states that the graph reads or writes, which is outside the arena.
  size_t state_bytes() const;
  /// So many of the first nodes need to run only after a state has changed.
  size_t constant_nodes() const { return constant_nodes_; }
  const std::vector<PackedConstant>& constants() const { return constants_; }
  size_t packed_bytes() const { return packed_bytes_; }
  size_t total_bytes() const { return memory_.arena_bytes + state_bytes() + packed_bytes_; }

 private:
  void choose_constants();

  Backend* backend_;
  PlanOptions options_;
  Graph graph_;
  std::vector<Loop> loops_;
  int64_t parts_ = 1;
  std::vector<std::shared_ptr<const Kernel>> kernels_;
  MemoryPlan memory_;
  size_t constant_nodes_ = 0;
  std::vector<PackedConstant> constants_;
  size_t packed_bytes_ = 0;
};

}  // namespace sidelight
