#include <algorithm>
#include <numeric>

#include "runtime/split_rows.hpp"
#include "runtime/stages.hpp"

namespace sidelight {
namespace {

class StageJoiner {
 public:
  explicit StageJoiner(const Stages& stages) : parts_(stages.parts), result_{stages.frame, {}} {}

  void add(const Graph& stage, bool is_repeated) {
    if (stage.outputs.empty()) {
      return;
    }
    // The values of the joined graph, by those of the stage.
    std::vector<ValueId> values(stage.types.size());
    std::iota(values.begin(), values.end(), std::ssize(graph().types));
    graph().types.insert(graph().types.end(), stage.types.begin(), stage.types.end());
    for (const auto& [name, input] : stage.inputs) {
      if (name != part_input) {
        values[input] = present(std::stoll(name));
      }
    }
    if (is_repeated) {
      add_loop(stage, values);
      return;
    }
    for (const Node& node : stage.nodes) {
      copy(node, values);
    }
    for (const auto& [name, output] : stage.outputs) {
      made_[std::stoll(name)] = values[output];
    }
  }

  LoopedGraph finish() {
    for (auto& [name, output] : graph().outputs) {
      output = present(output);
    }
    for (auto& [name, use] : graph().states) {
      use.after = present(use.after);
    }
    return std::move(result_);
  }

 private:
  Graph& graph() { return result_.graph; }

  /// What holds a value of the frame. Inputs and states hold themselves.
  ValueId present(ValueId value) const { return made_.contains(value) ? made_.at(value) : value; }

  void copy(Node node, const std::vector<ValueId>& values) {
    for (auto* list : {&node.inputs, &node.outputs}) {
      for (ValueId& value : *list) {
        value = values[value];
      }
    }
    graph().nodes.push_back(std::move(node));
  }

  std::vector<ValueId> apply(OpCall call, const std::vector<ValueId>& inputs) {
    Node node{.call = std::move(call), .inputs = inputs, .path = "the sum over the batch's parts"};
    for (const ValueId input : inputs) {
      node.call.inputs.push_back(graph().types[input]);
    }
    for (const TensorType& type : node.call.outputs) {
      node.outputs.push_back(std::ssize(graph().types));
      graph().types.push_back(type);
    }
    return graph().nodes.emplace_back(std::move(node)).outputs;
  }

  ValueId constant(const TensorType& type, const Numbers& numbers) {
    return apply({"constant", {{"shape", type.shape}, {"values", numbers}}, {}, {type}}, {})[0];
  }

  /// The output is of the first input's type, so it can take that input's place.
  ValueId change(const char* op, const std::vector<ValueId>& inputs) {
    return apply({.op = op, .outputs = {graph().types[inputs[0]]}}, inputs)[0];
  }

  void add_loop(const Graph& stage, std::vector<ValueId>& values) {
    std::multimap<ValueId, ValueId> sums;
    for (const auto& [name, term] : stage.outputs) {
      sums.emplace(term, std::stoll(name));
      made_[std::stoll(name)] = constant(stage.types[term], {0});
    }
    // No op counts in integers. So the parts queue with falling numbers, and each turn strikes off the
    // largest.
    const DType real = stage.types[sums.begin()->first].dtype;
    Numbers places(parts_);
    std::iota(places.rbegin(), places.rend(), 1);
    const TensorType queue_type{real, {1, 1, parts_}};
    const ValueId queue = constant(queue_type, places);

    const size_t first = graph().nodes.size();
    const std::vector<ValueId> next =
        apply({"top_k", {{"k", 1}}, {}, {{real, {1, 1, 1}}, {DType::i64, {1, 1, 1}}}}, {queue});
    const ValueId struck = apply({"scatter_add", {{"axis", 2}, {"size", parts_}}, {}, {queue_type}}, next)[0];
    std::vector<ValueId> lasting{change("subtract", {queue, struck})};

    const auto add_to_sums = [&](ValueId term) {
      for (auto [sum, end] = sums.equal_range(term); sum != end; ++sum) {
        lasting.push_back(made_[sum->second] = change("add", {made_.at(sum->second), values[term]}));
      }
    };
    for (const auto& [name, input] : stage.inputs) {
      if (name == part_input) {
        values[input] = next[1];
      } else {
        lasting.push_back(values[input]);
      }
      add_to_sums(input);
    }
    for (const Node& node : stage.nodes) {
      copy(node, values);
      std::ranges::for_each(node.outputs, add_to_sums);
    }
    // A view runs no kernel, but keeps the memory of what the next turn reads from being used again.
    for (const ValueId value : lasting) {
      change("stop_gradient", {value});
    }
    result_.loops.push_back({first, graph().nodes.size()});
  }

  int64_t parts_;
  LoopedGraph result_;
  /// By the values of the frame.
  std::map<ValueId, ValueId> made_;
};

}  // namespace

LoopedGraph join_stages(const Stages& stages, const std::function<void(Graph&)>& rewrite) {
  StageJoiner joiner(stages);
  for (Stage stage : stages.stages) {
    rewrite(stage.graph);
    joiner.add(stage.graph, stage.is_repeated);
  }
  return joiner.finish();
}

}  // namespace sidelight
