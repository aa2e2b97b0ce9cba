#include "runtime/precision.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "graph/op.hpp"

namespace sidelight {
namespace {

const Precision& precision_of(const Node& node) {
  static const Precision all_f32;
  const Precision& own = definition_of(node.call).precision;
  return node.is_in_layer || own.applies_outside_layers ? own : all_f32;
}

bool is_operand(const Precision& precision, size_t input) {
  return std::ranges::count(precision.operands, input) > 0;
}

/// Whether this input is added or moved into the output. A product's operands and its bias do not count.
bool passes_through(const OpCall& call, size_t input) {
  const Precision& precision = definition_of(call).precision;
  return precision.passes_inputs_on &&
         (precision.operands.empty() || (!is_operand(precision, input) && call.inputs[input].rank() > 1));
}

/// What the readers of a value ask for.
struct Demand {
  bool needs_f32 = false;
  bool only_products_read = true;
};

std::vector<Demand> find_demands(const Graph& graph) {
  std::vector<Demand> demands(graph.types.size());
  for (const ValueId result : graph.results()) {
    demands[result] = {.needs_f32 = true, .only_products_read = false};
  }
  for (const Node& node : std::views::reverse(graph.nodes)) {
    const Demand later = demands[node.outputs[0]];
    for (size_t input = 0; input < node.inputs.size(); ++input) {
      Demand& demand = demands[node.inputs[input]];
      if (is_view(node.call)) {
        demand.needs_f32 |= later.needs_f32;
        demand.only_products_read &= later.only_products_read;
      } else {
        // Passing the demand back lets a weight's gradients from several views reach the optimiser unrounded.
        demand.needs_f32 |= !node.is_in_layer || (passes_through(node.call, input) && later.needs_f32);
        demand.only_products_read &= is_operand(precision_of(node), input);
      }
    }
  }
  return demands;
}

bool has_only_bf16_of_output_size(const OpCall& call) {
  const auto is_bf16 = [](const TensorType& input) { return input.dtype == DType::bf16; };
  const auto is_no_wider = [&](const TensorType& input) {
    return is_bf16(input) || input.elements() < call.outputs[0].elements();
  };
  return std::ranges::any_of(call.inputs, is_bf16) && std::ranges::all_of(call.inputs, is_no_wider);
}

bool stores_bf16(Precision::Storage storage, const OpCall& call, Demand demand) {
  using Storage = Precision::Storage;
  if (storage == Storage::always_bf16 || storage == Storage::always_f32) {
    return storage == Storage::always_bf16;
  }
  if (demand.needs_f32 || demand.only_products_read) {
    return !demand.needs_f32;
  }
  switch (storage) {
    case Storage::like_first_input:
      return call.inputs[0].dtype == DType::bf16;
    case Storage::like_second_input:
      return call.inputs[1].dtype == DType::bf16;
    case Storage::like_widest_input:
      return has_only_bf16_of_output_size(call);
    default:
      return storage == Storage::usually_bf16;
  }
}

class Retyping {
 public:
  Retyping(Graph& graph, const Backend& backend)
      : graph_(graph), backend_(backend), demands_(find_demands(graph)) {}

  void run() {
    for (Node& node : std::exchange(graph_.nodes, {})) {
      add(std::move(node));
    }
    const Node results{.path = "the results"};
    for (auto& [name, output] : graph_.outputs) {
      output = as(widened(output), output, results);
    }
    for (auto& [name, use] : graph_.states) {
      use.after = as(widened(use.after), use.after, results);
    }
  }

 private:
  DType widened(ValueId value) const {
    const DType dtype = graph_.types[value].dtype;
    return dtype == DType::bf16 ? DType::f32 : dtype;
  }

  /// A narrowed copy serves all later readers. A widened one is made for each, so that it lives briefly.
  ValueId as(DType dtype, ValueId value, const Node& reader) {
    const TensorType from = graph_.types[value];
    if (from.dtype == dtype) {
      return value;
    }
    if (const auto earlier = narrowed_.find(value); earlier != narrowed_.end()) {
      return earlier->second;
    }
    const ValueId copy = std::ssize(graph_.types);
    graph_.types.push_back({dtype, from.shape});
    graph_.nodes.push_back({.call = {.op = "cast", .inputs = {from}, .outputs = {graph_.types[copy]}},
                            .inputs = {value},
                            .outputs = {copy},
                            .path = reader.path});
    if (dtype == DType::bf16) {
      narrowed_[value] = copy;
    }
    return copy;
  }

  OpCall propose(const Node& node) const {
    const Precision& rule = precision_of(node);
    const bool is_product = !rule.operands.empty();
    OpCall call = node.call;
    for (size_t input = 0; input < call.inputs.size(); ++input) {
      if (is_operand(rule, input)) {
        call.inputs[input].dtype = DType::bf16;
      } else if (node.is_in_layer && (!is_product || passes_through(call, input))) {
        call.inputs[input].dtype = graph_.types[node.inputs[input]].dtype;
      }
    }
    for (const size_t output : rule.large_outputs) {
      if (output < call.outputs.size() && stores_bf16(rule.storage, call, demands_[node.outputs[output]])) {
        call.outputs[output].dtype = DType::bf16;
      }
    }
    return call;
  }

  void add(Node node) {
    if (is_view(node.call)) {
      node.call.inputs[0].dtype = node.call.outputs[0].dtype = graph_.types[node.inputs[0]].dtype;
    } else if (OpCall call = propose(node); has_bf16(call) && backend_.takes_bf16(call)) {
      node.call = std::move(call);
    }
    for (size_t input = 0; input < node.inputs.size(); ++input) {
      node.inputs[input] = as(node.call.inputs[input].dtype, node.inputs[input], node);
    }
    for (size_t output = 0; output < node.outputs.size(); ++output) {
      graph_.types[node.outputs[output]] = node.call.outputs[output];
    }
    graph_.nodes.push_back(std::move(node));
  }

  Graph& graph_;
  const Backend& backend_;
  std::vector<Demand> demands_;
  std::map<ValueId, ValueId> narrowed_;
};

}  // namespace

bool has_bf16(const OpCall& call) {
  return std::ranges::count(call.inputs, DType::bf16, &TensorType::dtype) > 0 ||
         std::ranges::count(call.outputs, DType::bf16, &TensorType::dtype) > 0;
}

void use_bf16(Graph& graph, const Backend& backend) {
  Retyping(graph, backend).run();
}

}  // namespace sidelight
