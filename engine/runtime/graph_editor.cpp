#include "runtime/graph_editor.hpp"

#include <algorithm>
#include <set>

namespace sidelight {

GraphEditor::GraphEditor(Graph& graph)
    : graph_(graph), producers_(graph.types.size()), readers_(graph.types.size()) {
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    record(index);
  }
  for (const ValueId result : graph.results()) {
    ++readers_[result];
  }
}

void GraphEditor::record(size_t index) {
  for (const ValueId input : graph_.nodes[index].inputs) {
    ++readers_[input];
  }
  for (const ValueId output : graph_.nodes[index].outputs) {
    producers_[output] = index;
  }
}

const Node* GraphEditor::producer(ValueId value, std::string_view op) const {
  if (!producers_[value]) {
    return nullptr;
  }
  const Node& node = graph_.nodes[*producers_[value]];
  return node.call.op == op && node.outputs[0] == value ? &node : nullptr;
}

const Node* GraphEditor::sole_producer(ValueId value, std::string_view op) const {
  return is_read_once(value) ? producer(value, op) : nullptr;
}

bool GraphEditor::depends_on(const std::vector<ValueId>& values,
                             const std::vector<const Node*>& parts) const {
  std::vector<bool> is_seen(graph_.nodes.size());
  std::vector<ValueId> pending = values;
  while (!pending.empty()) {
    const std::optional<size_t> index = producers_[pending.back()];
    pending.pop_back();
    if (!index || is_seen[*index]) {
      continue;
    }
    is_seen[*index] = true;
    const Node& node = graph_.nodes[*index];
    if (std::ranges::count(parts, &node) > 0) {
      return true;
    }
    pending.insert(pending.end(), node.inputs.begin(), node.inputs.end());
  }
  return false;
}

bool GraphEditor::replace(const std::vector<const Node*>& parts, Node fused) {
  if (depends_on(fused.inputs, parts)) {
    return false;
  }
  const auto types_of = [&](const std::vector<ValueId>& values) {
    std::vector<TensorType> types(values.size());
    std::ranges::transform(values, types.begin(), [&](ValueId value) { return type(value); });
    return types;
  };
  fused.call.inputs = types_of(fused.inputs);
  fused.call.outputs = types_of(fused.outputs);
  fused.is_in_layer = std::ranges::all_of(parts, &Node::is_in_layer);

  for (const Node* part : parts) {
    for (const ValueId input : part->inputs) {
      --readers_[input];
    }
    for (const ValueId output : part->outputs) {
      producers_[output].reset();
    }
    graph_.nodes[index_of(part)] = {};
  }
  const size_t last = index_of(std::ranges::max(parts));
  graph_.nodes[last] = std::move(fused);
  record(last);
  return true;
}

void GraphEditor::finish() {
  std::vector<Node>& nodes = graph_.nodes;
  std::vector<size_t> missing_inputs(nodes.size());
  std::vector<std::vector<size_t>> followers(nodes.size());
  // Ordered, so that a node moves only as far as it must: the order of the trace keeps memory low.
  std::set<size_t> ready;
  for (size_t index = 0; index < nodes.size(); ++index) {
    for (const ValueId input : nodes[index].inputs) {
      if (producers_[input]) {
        followers[*producers_[input]].push_back(index);
        ++missing_inputs[index];
      }
    }
    const bool is_gap = nodes[index].outputs.empty();
    if (missing_inputs[index] == 0 && !is_gap) {
      ready.insert(index);
    }
  }

  std::vector<Node> ordered;
  while (!ready.empty()) {
    const size_t index = ready.extract(ready.begin()).value();
    ordered.push_back(std::move(nodes[index]));
    for (const size_t follower : followers[index]) {
      if (--missing_inputs[follower] == 0) {
        ready.insert(follower);
      }
    }
  }
  nodes = std::move(ordered);
}

}  // namespace sidelight
