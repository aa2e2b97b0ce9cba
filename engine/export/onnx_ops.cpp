// Each traced op that an encoder may use in an evaluation, in ONNX's ops.
#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>

#include "base/error.hpp"
#include "export/onnx_graph.hpp"

namespace sidelight {
namespace {

using Names = std::vector<std::string>;

/// From the names of the inputs to that of the result, in whichever layout the inputs have.
using ElementRule = std::function<std::string(const OpCall&, const Names&, OnnxGraph&)>;
/// Gives the node's outputs their names.
using Rule = std::function<void(const Node&, OnnxGraph&)>;

ElementRule same_as(const char* op) {
  return [op](const OpCall&, const Names& inputs, OnnxGraph& graph) { return graph.add(op, inputs); };
}

std::string affine(const OpCall& call, const Names& inputs, OnnxGraph& graph) {
  const double scale = call.number("scale");
  const double shift = call.number("shift");
  const std::string scaled = scale == 1 ? inputs[0] : graph.add("Mul", {inputs[0], graph.number(scale)});
  return shift == 0 ? scaled : graph.add("Add", {scaled, graph.number(shift)});
}

/// In the form that runtimes recognise and fuse.
std::string gelu(const OpCall& /*call*/, const Names& inputs, OnnxGraph& graph) {
  const std::string erf =
      graph.add("Erf", {graph.add("Div", {inputs[0], graph.number(std::numbers::sqrt2)})});
  return graph.add(
      "Mul", {graph.add("Mul", {inputs[0], graph.add("Add", {erf, graph.number(1)})}), graph.number(0.5)});
}

const std::map<std::string, ElementRule>& element_rules() {
  constexpr int onnx_float = 1;
  const auto unchanged = [](const OpCall&, const Names& inputs, OnnxGraph&) { return inputs[0]; };
  static const std::map<std::string, ElementRule> rules{
      {"add", same_as("Add")},
      {"subtract", same_as("Sub")},
      {"multiply", same_as("Mul")},
      {"divide", same_as("Div")},
      {"exp", same_as("Exp")},
      {"log", same_as("Log")},
      {"sqrt", same_as("Sqrt")},
      {"relu", same_as("Relu")},
      {"affine", affine},
      {"gelu", gelu},
      {"stop_gradient", unchanged},
      {"square",
       [](const OpCall&, const Names& x, OnnxGraph& graph) { return graph.add("Mul", {x[0], x[0]}); }},
      {"clamp",
       [](const OpCall& call, const Names& x, OnnxGraph& graph) {
         return graph.add("Clip",
                          {x[0], graph.number(call.number("low")), graph.number(call.number("high"))});
       }},
      {"equal", [](const OpCall&, const Names& inputs, OnnxGraph& graph) {
         return graph.add("Cast", {graph.add("Equal", inputs)}, {{"to", int{onnx_float}}});
       }}};
  return rules;
}

void convert_elementwise(const Node& node, const ElementRule& rule, OnnxGraph& graph) {
  bool is_channels_first =
      std::ranges::any_of(node.inputs, std::bind_front(&OnnxGraph::has_channels_first, &graph));
  for (size_t input = 0; input < node.inputs.size(); ++input) {
    const int64_t rank = node.call.inputs[input].rank();
    is_channels_first &= rank == 4 || (rank < 4 && graph.is_constant(node.inputs[input]));
  }
  Names inputs;
  for (const ValueId input : node.inputs) {
    inputs.push_back(is_channels_first ? graph.channels_first(input) : graph.plain(input));
  }
  std::string result = rule(node.call, inputs, graph);
  if (is_channels_first) {
    graph.set_channels_first(node.outputs[0], std::move(result));
  } else {
    graph.set_plain(node.outputs[0], std::move(result));
  }
}

Attributes window_of(const OpCall& call) {
  return {{"strides", Integers(2, call.integer("stride"))}, {"pads", Integers(4, call.integer("padding"))}};
}

void convert_convolution(const Node& node, OnnxGraph& graph) {
  Attributes attributes = window_of(node.call);
  const Shape& weight = node.call.inputs[1].shape;
  attributes.insert(
      {{"group", node.call.integer("groups")}, {"kernel_shape", Integers{weight[2], weight[3]}}});
  graph.set_channels_first(
      node.outputs[0],
      graph.add("Conv", {graph.channels_first(node.inputs[0]), graph.plain(node.inputs[1])}, attributes));
}

void convert_pooling(const Node& node, OnnxGraph& graph) {
  Attributes attributes = window_of(node.call);
  attributes.emplace("kernel_shape", Integers(2, node.call.integer("kernel")));
  graph.set_channels_first(node.outputs[0],
                           graph.add("MaxPool", {graph.channels_first(node.inputs[0])}, attributes));
}

void convert_top_k(const Node& node, OnnxGraph& graph) {
  const Names outputs = graph.add_with_outputs(
      2, "TopK", {graph.plain(node.inputs[0]), graph.integers({node.call.integer("k")})});
  graph.set_plain(node.outputs[0], outputs[0]);
  graph.set_plain(node.outputs[1], outputs[1]);
}

std::string sum(const Node& node, OnnxGraph& graph) {
  Integers axes(node.call.integer("count"));
  std::iota(axes.begin(), axes.end(), node.call.integer("axis"));
  const bool keeps_axes = node.call.flag("keep");
  const bool pools_map = axes == Integers{1, 2} && !keeps_axes && graph.has_channels_first(node.inputs[0]);
  return graph.add("ReduceSum",
                   pools_map ? Names{graph.channels_first(node.inputs[0]), graph.integers({2, 3})}
                             : Names{graph.plain(node.inputs[0]), graph.integers(axes)},
                   {{"keepdims", keeps_axes ? 1 : 0}});
}

std::string matmul(const Node& node, OnnxGraph& graph) {
  Integers swapped(node.call.inputs[0].rank());
  std::iota(swapped.begin(), swapped.end(), 0);
  std::swap(swapped[swapped.size() - 2], swapped.back());
  const auto operand = [&](size_t input, const char* flag) {
    const std::string name = graph.plain(node.inputs[input]);
    return node.call.flag(flag) ? graph.add("Transpose", {name}, {{"perm", swapped}}) : name;
  };
  return graph.add("MatMul", {operand(0, "transpose_a"), operand(1, "transpose_b")});
}

std::string attention(const Node& node, OnnxGraph& graph) {
  const int64_t heads = node.call.integer("heads");
  const int64_t width = node.call.outputs[0].shape[2];
  const int64_t head_width = width / heads;
  const Names parts = graph.add_with_outputs(3, "Split", {graph.plain(node.inputs[0])}, {{"axis", 2}});
  const auto by_head = [&](const std::string& part, const Integers& order) {
    return graph.add("Transpose", {graph.add("Reshape", {part, graph.integers({0, 0, heads, head_width})})},
                     {{"perm", order}});
  };
  const std::string scores =
      graph.add("MatMul", {by_head(parts[0], {0, 2, 1, 3}), by_head(parts[1], {0, 2, 3, 1})});
  const std::string scaled =
      graph.add("Mul", {scores, graph.number(1 / std::sqrt(static_cast<double>(head_width)))});
  const std::string context =
      graph.add("MatMul", {graph.add("Softmax", {scaled}), by_head(parts[2], {0, 2, 1, 3})});
  return graph.add("Reshape", {graph.add("Transpose", {context}, {{"perm", Integers{0, 2, 1, 3}}}),
                               graph.integers({0, 0, width})});
}

Names range_of(const OpCall& call, OnnxGraph& graph) {
  Names names;
  for (const char* part : {"start", "stop", "axis", "step"}) {
    names.push_back(graph.integers({call.integer(part)}));
  }
  return names;
}

std::string slice(const Node& node, OnnxGraph& graph) {
  Names inputs = range_of(node.call, graph);
  inputs.insert(inputs.begin(), graph.plain(node.inputs[0]));
  return graph.add("Slice", inputs);
}

std::string gather(const Node& node, OnnxGraph& graph) {
  const std::string indices =
      graph.add("Expand", {graph.plain(node.inputs[1]), graph.shape_of(node.outputs[0])});
  return graph.add("GatherElements", {graph.plain(node.inputs[0]), indices},
                   {{"axis", node.call.integer("axis")}});
}

std::string scatter_add(const Node& node, OnnxGraph& graph) {
  const std::string zeros = graph.add("Expand", {graph.number(0), graph.shape_of(node.outputs[0])});
  const std::string indices =
      graph.add("Expand", {graph.plain(node.inputs[1]), graph.shape_of(node.inputs[0])});
  return graph.add("ScatterElements", {zeros, indices, graph.plain(node.inputs[0])},
                   {{"axis", node.call.integer("axis")}, {"reduction", "add"}});
}

/// Only one whose shape follows the batch is left after folding.
std::string constant(const Node& node, OnnxGraph& graph) {
  return graph.add("Expand", {graph.number(node.call.numbers("values")[0]), graph.shape_of(node.outputs[0])});
}

Rule giving(const std::function<std::string(const Node&, OnnxGraph&)>& result) {
  return
      [result](const Node& node, OnnxGraph& graph) { graph.set_plain(node.outputs[0], result(node, graph)); };
}

/// One ONNX op on all inputs, with attributes under other names.
Rule renamed(const char* op, const std::map<std::string, std::string>& attribute_names = {}) {
  return giving([=](const Node& node, OnnxGraph& graph) {
    Names inputs;
    for (const ValueId input : node.inputs) {
      inputs.push_back(graph.plain(input));
    }
    Attributes attributes;
    for (const auto& [ours, theirs] : attribute_names) {
      attributes.emplace(theirs, node.call.attributes.at(ours));
    }
    return graph.add(op, inputs, attributes);
  });
}

Rule to_output_shape(const char* op, bool may_guess) {
  return giving([=](const Node& node, OnnxGraph& graph) {
    return graph.add(op, {graph.plain(node.inputs[0]), graph.shape_of(node.outputs[0], may_guess)});
  });
}

const std::map<std::string, Rule>& rules() {
  static const std::map<std::string, Rule> all{
      {"conv2d", convert_convolution},
      {"max_pool2d", convert_pooling},
      {"top_k", convert_top_k},
      {"sum", giving(sum)},
      {"matmul", giving(matmul)},
      {"attention", giving(attention)},
      {"slice", giving(slice)},
      {"gather", giving(gather)},
      {"scatter_add", giving(scatter_add)},
      {"constant", giving(constant)},
      {"reshape", to_output_shape("Reshape", /*may_guess=*/true)},
      {"broadcast", to_output_shape("Expand", /*may_guess=*/false)},
      {"permute", renamed("Transpose", {{"order", "perm"}})},
      {"concat", renamed("Concat", {{"axis", "axis"}})},
      {"softmax", renamed("Softmax")},
      {"log_softmax", renamed("LogSoftmax")},
      {"layer_norm", renamed("LayerNormalization", {{"epsilon", "epsilon"}})}};
  return all;
}

/// Shapes are told apart by OnnxGraph::shape_of, but no other attribute may follow the batch.
bool depends_on_batch(const OpCall& call, const OpCall& other) {
  return std::ranges::any_of(call.attributes, [&](const auto& named) {
    return named.first != "shape" && named.second != other.attributes.at(named.first);
  });
}

}  // namespace

void convert_op(const Node& node, const Node& other, OnnxGraph& graph) {
  const std::string& op = node.call.op;
  graph.set_path(node.path);
  if (op == "batch_norm" || depends_on_batch(node.call, other.call)) {
    throw InputError("{} in {} depends on the other images of its batch, so it cannot be exported to ONNX",
                     op, node.path);
  }
  if (const auto rule = element_rules().find(op); rule != element_rules().end()) {
    convert_elementwise(node, rule->second, graph);
  } else if (rules().contains(op)) {
    rules().at(op)(node, graph);
  } else {
    throw InputError("{} in {} cannot be exported to ONNX; export the weights as safetensors instead", op,
                     node.path);
  }
}

}  // namespace sidelight
