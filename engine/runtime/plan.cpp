#include "runtime/plan.hpp"

#include <algorithm>

#include "runtime/node_order.hpp"
#include "runtime/precision.hpp"
#include "runtime/recompute.hpp"
#include "runtime/rewrite.hpp"
#include "runtime/shared_weights.hpp"
#include "runtime/unread_rows.hpp"

namespace sidelight {

Plan::Plan(Graph graph, Backend& backend, PlanOptions options)
    : backend_(&backend), graph_(std::move(graph)) {
  prune(graph_);
  if (options.fuse) {
    skip_unread_rows(graph_);
    fuse(graph_, backend);
  }
  if (options.activations == DType::bf16) {
    use_bf16(graph_, backend);
  }
  if (options.fuse) {
    merge_shared_convolutions(graph_, backend);
  }
  if (options.reuse_memory) {
    defer_growing_nodes(graph_);
    recompute_activations(graph_, backend);
  }
  copy_results_out_of_states(graph_);

  std::vector<size_t> workspace_bytes;
  for (const Node& node : graph_.nodes) {
    const size_t first_equal = std::ranges::find(graph_.nodes, node.call, &Node::call) - graph_.nodes.begin();
    if (is_view(node.call)) {
      kernels_.emplace_back();
    } else if (first_equal < kernels_.size()) {
      kernels_.push_back(kernels_[first_equal]);
    } else {
      kernels_.push_back(std::make_shared<const Kernel>(backend.prepare(node.call)));
    }
    workspace_bytes.push_back(kernels_.back() ? kernels_.back()->workspace_bytes : 0);
  }
  memory_ = plan_memory(graph_, workspace_bytes, options.reuse_memory);
}

size_t Plan::state_bytes() const {
  size_t bytes = 0;
  for (const auto& [name, use] : graph_.states) {
    bytes += graph_.types[use.before].bytes();
  }
  return bytes;
}

}  // namespace sidelight
