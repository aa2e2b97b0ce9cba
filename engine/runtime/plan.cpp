#include "runtime/plan.hpp"

#include <algorithm>

#include "graph/op.hpp"
#include "runtime/constant_nodes.hpp"
#include "runtime/joined_products.hpp"
#include "runtime/memory_budget.hpp"
#include "runtime/node_order.hpp"
#include "runtime/precision.hpp"
#include "runtime/recompute.hpp"
#include "runtime/repetition.hpp"
#include "runtime/rewrite.hpp"
#include "runtime/shared_weights.hpp"
#include "runtime/switches.hpp"
#include "runtime/tensor_lists.hpp"
#include "runtime/unread_rows.hpp"

namespace sidelight {
namespace {

/// Prepares each different call once.
class KernelCache {
 public:
  explicit KernelCache(Backend& backend) : backend_(backend) {}

  std::shared_ptr<const Kernel> kernel_for(const OpCall& call) {
    if (is_view(call)) {
      return nullptr;
    }
    auto& entries = by_op_[call.op];
    if (const auto found = std::ranges::find(entries, call, &Entry::call); found != entries.end()) {
      return found->kernel;
    }
    return entries.emplace_back(call, std::make_shared<const Kernel>(backend_.prepare(call))).kernel;
  }

  std::vector<std::shared_ptr<const Kernel>> kernels_for(const Graph& graph) {
    std::vector<std::shared_ptr<const Kernel>> kernels;
    kernels.reserve(graph.nodes.size());
    for (const Node& node : graph.nodes) {
      kernels.push_back(kernel_for(node.call));
    }
    return kernels;
  }

  size_t workspace_bytes(const OpCall& call) {
    const std::shared_ptr<const Kernel> kernel = kernel_for(call);
    return kernel ? kernel->workspace_bytes : 0;
  }

 private:
  struct Entry {
    OpCall call;
    std::shared_ptr<const Kernel> kernel;
  };

  Backend& backend_;
  std::map<std::string, std::vector<Entry>> by_op_;
};

struct PlacedGraph {
  Graph graph;
  MemoryPlan memory;
};

MemoryPlan memory_for(const Graph& graph, KernelCache& kernels, bool reuse_memory) {
  std::vector<size_t> workspace_bytes;
  workspace_bytes.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    workspace_bytes.push_back(kernels.workspace_bytes(node.call));
  }
  return plan_memory(graph, workspace_bytes, reuse_memory);
}

PlacedGraph place(Graph graph, KernelCache& kernels, bool reuse_memory) {
  copy_results_out_of_states(graph);
  MemoryPlan memory = memory_for(graph, kernels, reuse_memory);
  return {std::move(graph), std::move(memory)};
}

/// An arena has gaps, so the budget is lowered until the placed values fit. The choices are greedy, so a
/// lower budget can succeed where a higher one failed.
std::optional<PlacedGraph> place_within(const Graph& graph, const Backend& backend, KernelCache& kernels,
                                        size_t arena_bytes) {
  constexpr size_t steps = 50;
  const WorkspaceSize workspace_size = std::bind_front(&KernelCache::workspace_bytes, &kernels);
  constexpr int most_failures = 5;
  int failures = 0;
  for (size_t step = steps; step > steps / 2 && failures < most_failures; --step) {
    std::optional<Graph> leaner =
        recompute_within_budget(graph, backend, arena_bytes / steps * step, workspace_size);
    if (!leaner) {
      ++failures;
      continue;
    }
    prune(*leaner);
    PlacedGraph placed = place(std::move(*leaner), kernels, /*reuse_memory=*/true);
    if (placed.memory.arena_bytes <= arena_bytes) {
      return placed;
    }
  }
  return std::nullopt;
}

size_t state_bytes_of(const Graph& graph) {
  size_t bytes = 0;
  for (const auto& [name, use] : graph.states) {
    bytes += graph.types[use.before].bytes();
  }
  return bytes;
}

PlacedGraph place_sparingly(Graph graph, const Backend& backend, KernelCache& kernels, size_t limit) {
  defer_growing_nodes(graph);
  mask_gradients_from_x(graph, backend);
  Graph usual = graph;
  // A GPU spends most of its time moving memory, so no op is cheap to repeat there.
  if (!backend.is_gpu()) {
    recompute_cheap_activations(usual, backend);
  }
  PlacedGraph placed = place(std::move(usual), kernels, /*reuse_memory=*/true);
  const size_t states = state_bytes_of(graph);
  if (states < limit && placed.memory.arena_bytes > limit - states) {
    return place_within(graph, backend, kernels, limit - states).value_or(std::move(placed));
  }
  return placed;
}

void rewrite(Graph& graph, const Backend& backend, const PlanOptions& options) {
  prune(graph);
  if (options.fuse && !is_disabled("unread_rows")) {
    skip_unread_rows(graph);
  }
  if (options.fuse && !is_disabled("joined_products")) {
    join_weight_gradients(graph);
  }
  if (options.fuse) {
    fuse(graph, backend);
  }
  if (options.activations == DType::bf16) {
    use_bf16(graph, backend);
  }
  if (options.fuse && !is_disabled("shared_convolutions")) {
    merge_shared_convolutions(graph, backend);
  }
  if (options.fuse && !is_disabled("tensor_lists")) {
    join_into_tensor_lists(graph, backend);
  }
}

}  // namespace

Plan::Plan(Graph graph, Backend& backend, PlanOptions options) : backend_(&backend), options_(options) {
  rewrite(graph, backend, options);
  KernelCache kernels(backend);
  if (options.fuse && !is_disabled("constant_nodes")) {
    constant_nodes_ = hoist_constant_nodes(graph);
  }
  // Such a graph has no backward pass, so nothing would be gained by reordering or repeating its nodes.
  PlacedGraph placed = options.reuse_memory && constant_nodes_ == 0
                           ? place_sparingly(std::move(graph), backend, kernels, options.memory_limit)
                           : place(std::move(graph), kernels, options.reuse_memory);
  graph_ = std::move(placed.graph);
  memory_ = std::move(placed.memory);
  kernels_ = kernels.kernels_for(graph_);
  choose_constants();
}

Plan::Plan(const Stages& stages, Backend& backend, PlanOptions options)
    : backend_(&backend), options_(options) {
  options_.reuse_memory = true;
  LoopedGraph joined = join_stages(stages, [&](Graph& stage) { rewrite(stage, backend, options); });
  graph_ = std::move(joined.graph);
  loops_ = std::move(joined.loops);
  parts_ = stages.parts;
  copy_results_out_of_states(graph_);
  prepare_again();
}

void Plan::prepare_again() {
  KernelCache kernels(*backend_);
  memory_ = memory_for(graph_, kernels, options_.reuse_memory);
  kernels_ = kernels.kernels_for(graph_);
  choose_constants();
}

void Plan::choose_constants() {
  constants_.clear();
  packed_bytes_ = 0;
  const size_t spare = options_.memory_limit - std::min(options_.memory_limit, total_bytes());
  const size_t most_bytes = std::min(spare, options_.packing_limit);
  for (size_t node = 0; node < graph_.nodes.size(); ++node) {
    if (kernel(node) == nullptr || !kernel(node)->packing) {
      continue;
    }
    const Packing& packing = *kernel(node)->packing;
    const ValueId value = graph_.nodes[node].inputs[packing.input];
    const std::string& state = memory_.values[value].state;
    const bool is_constant =
        state.empty() ? std::ranges::count(graph_.kept, value) > 0 : !graph_.states.at(state).is_written();
    if (!is_constant || node < constant_nodes_) {
      continue;
    }
    const auto same = std::ranges::find_if(constants_, [&](const PackedConstant& constant) {
      return constant.place == memory_.values[value] && kernel(constant.nodes[0]) == kernel(node);
    });
    if (same != constants_.end()) {
      same->nodes.push_back(node);
    } else if (packed_bytes_ + align_bytes(packing.bytes) <= most_bytes) {
      constants_.push_back({memory_.values[value], {node}, packed_bytes_});
      packed_bytes_ += align_bytes(packing.bytes);
    }
  }
}

size_t Plan::state_bytes() const {
  return state_bytes_of(graph_);
}

}  // namespace sidelight
