#include "runtime/node_order.hpp"

#include <utility>

#include "graph/op.hpp"

namespace sidelight {
namespace {

size_t bytes_of(const std::vector<TensorType>& types) {
  size_t bytes = 0;
  for (const TensorType& type : types) {
    bytes += type.bytes();
  }
  return bytes;
}

class Deferral {
 public:
  explicit Deferral(Graph& graph) : graph_(graph) {}

  void run() {
    for (Node& node : std::exchange(graph_.nodes, {})) {
      if (should_wait(node)) {
        waiting_[node.outputs[0]] = std::move(node);
      } else {
        add(std::move(node));
      }
    }
    while (!waiting_.empty()) {
      release(waiting_.begin()->first);
    }
  }

 private:
  bool should_wait(const Node& node) const {
    if (is_view(node.call)) {
      return waiting_.contains(node.inputs[0]);
    }
    size_t held = bytes_of(node.call.inputs);
    // The views' gradients of one weight are a chain of these, which waits as a whole.
    if (node.call.op == "matmul_add" && waiting_.contains(node.inputs.back())) {
      held -= node.call.inputs.back().bytes();
    }
    return node.outputs.size() == 1 && bytes_of(node.call.outputs) > 2 * held;
  }

  void release(ValueId value) {
    if (auto entry = waiting_.extract(value)) {
      add(std::move(entry.mapped()));
    }
  }

  void add(Node node) {
    for (const ValueId input : node.inputs) {
      release(input);
    }
    graph_.nodes.push_back(std::move(node));
  }

  Graph& graph_;
  /// By their outputs.
  std::map<ValueId, Node> waiting_;
};

}  // namespace

void defer_growing_nodes(Graph& graph) {
  Deferral(graph).run();
}

}  // namespace sidelight
