#include "runtime/tensor_lists.hpp"

#include <algorithm>
#include <ranges>
#include <set>
#include <tuple>

#include "graph/op.hpp"
#include "runtime/graph_editor.hpp"

namespace sidelight {
namespace {

/// A sum holds both its terms until its list is ready. Above this size that costs more than a launch does.
constexpr int64_t most_summed_elements = 1 << 16;

/// Whether only the optimiser and the graph's results need each value, so that it may wait until the end.
std::vector<bool> find_late_values(const Graph& graph) {
  std::vector<bool> is_late(graph.types.size(), true);
  for (const Node& node : std::views::reverse(graph.nodes)) {
    const OpFamily family = family_of(node.call);
    const bool may_wait =
        family == OpFamily::elementwise || family == OpFamily::over_tensors || is_view(node.call);
    const bool reads_late = family == OpFamily::over_parameters || node.call.op == "all_reduce" ||
                            (may_wait && is_late[node.outputs[0]]);
    for (const ValueId input : node.inputs) {
      is_late[input] = is_late[input] && reads_late;
    }
  }
  return is_late;
}

struct List {
  std::vector<const Node*> parts;
  Node joined;
  Numbers weights;

  /// A term that is only scaled for this sum is scaled in it.
  void add_term(const GraphEditor& editor, ValueId term) {
    const Node* affine = editor.sole_producer(term, "affine");
    const bool is_scaled = affine != nullptr && affine->call.number("shift") == 0;
    joined.inputs.push_back(is_scaled ? affine->inputs[0] : term);
    weights.push_back(is_scaled ? affine->call.number("scale") : 1);
    if (is_scaled) {
      parts.push_back(affine);
    }
  }
};

}  // namespace

void join_into_tensor_lists(Graph& graph, const Backend& backend) {
  if (!backend.has_kernel("weighted_sums")) {
    return;
  }
  const std::vector<bool> is_late = find_late_values(graph);
  std::set<ValueId> states;
  for (const auto& [name, use] : graph.states) {
    states.insert(use.before);
  }
  const auto list_op_of = [&](const Node& node) -> std::string {
    const OpCall& call = node.call;
    if (call.op == "cast" && states.contains(node.inputs[0])) {
      return "casts";
    }
    if (call.op == "add" && call.inputs[0].shape == call.inputs[1].shape &&
        call.outputs[0].elements() <= most_summed_elements) {
      return is_late[node.outputs[0]] ? "weighted_sums" : "";
    }
    return call.op == "interpolate" && is_late[node.outputs[0]] ? call.op : "";
  };

  GraphEditor editor(graph);
  // How many listed ops lie on the longest way to each value. Those at one depth cannot depend on each other.
  std::vector<int> depths(graph.types.size());
  // By op, depth and any share.
  std::map<std::tuple<std::string, int, ValueId>, List> lists;
  for (const Node& node : graph.nodes) {
    int depth = 0;
    for (const ValueId input : node.inputs) {
      depth = std::max(depth, depths[input]);
    }
    const std::string op = list_op_of(node);
    for (const ValueId output : node.outputs) {
      depths[output] = depth + (op.empty() || op == "casts" ? 0 : 1);
    }
    if (op.empty()) {
      continue;
    }
    List& list = lists[{op, depth, op == "interpolate" ? node.inputs[2] : -1}];
    list.parts.push_back(&node);
    list.joined.outputs.push_back(node.outputs[0]);
    for (const ValueId input : node.inputs | std::views::take(2)) {
      op == "weighted_sums" ? list.add_term(editor, input) : list.joined.inputs.push_back(input);
    }
  }
  for (auto& [key, list] : lists) {
    const auto& [op, depth, share] = key;
    list.joined.call.op = op;
    list.joined.path = list.parts.back()->path + " and others";
    if (op == "interpolate") {
      list.joined.inputs.push_back(share);
    } else if (op == "weighted_sums") {
      list.joined.call.attributes = {{"weights", list.weights}};
    }
    if (list.parts.size() > 1) {
      editor.replace(list.parts, list.joined);
    }
  }
  editor.finish();
}

}  // namespace sidelight
