#include "runtime/rewrite.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "runtime/graph_editor.hpp"
#include "runtime/switches.hpp"

namespace sidelight {
namespace {

bool is_sum_of_equal_shapes(const Node* add) {
  return add != nullptr && add->call.inputs[0] == add->call.inputs[1];
}

/// Whether the second input holds one number for each channel of the first.
bool acts_per_channel(const Node* node) {
  if (node == nullptr) {
    return false;
  }
  const Shape& x = node->call.inputs[0].shape;
  return x.size() >= 2 && node->call.inputs[1].shape == Shape{x.back()};
}

bool swaps_last_two_axes(const Node* permute) {
  if (permute == nullptr) {
    return false;
  }
  Integers order = permute->call.integers("order");
  std::swap(order[order.size() - 2], order.back());
  return std::ranges::is_sorted(order);
}

void fuse_transposes(GraphEditor& editor, const Node& matmul) {
  constexpr std::array flags{"transpose_a", "transpose_b"};
  Node fused = matmul;
  for (size_t input = 0; input < flags.size(); ++input) {
    const Node* permute = editor.producer(matmul.inputs[input], "permute");
    if (swaps_last_two_axes(permute)) {
      fused.inputs[input] = permute->inputs[0];
      fused.call.attributes.at(flags[input]) = !matmul.call.flag(flags[input]);
    }
  }
  if (fused != matmul) {
    editor.replace({&matmul}, fused);
  }
}

void fuse_scale_shift(GraphEditor& editor, const Node& add) {
  const Node* multiply = editor.sole_producer(add.inputs[0], "multiply");
  if (acts_per_channel(&add) && acts_per_channel(multiply)) {
    editor.replace({multiply, &add}, {.call = {.op = "scale_shift"},
                                      .inputs = {multiply->inputs[0], multiply->inputs[1], add.inputs[1]},
                                      .outputs = add.outputs,
                                      .path = add.path});
  }
}

/// relu(OP(...)) and relu(OP(...) + residual) become OP_relu.
void fuse_into_relu(GraphEditor& editor, const Node& relu, const std::string& op) {
  const auto fused_from = [&](const Node& first) {
    Node fused = first;
    fused.call.op += "_relu";
    fused.outputs[0] = relu.outputs[0];
    return fused;
  };
  if (const Node* first = editor.sole_producer(relu.inputs[0], op)) {
    editor.replace({first, &relu}, fused_from(*first));
    return;
  }
  const Node* add = editor.sole_producer(relu.inputs[0], "add");
  if (!is_sum_of_equal_shapes(add)) {
    return;
  }
  for (const size_t side : {0, 1}) {
    if (const Node* first = editor.sole_producer(add->inputs[side], op)) {
      Node fused = fused_from(*first);
      fused.inputs.push_back(add->inputs[1 - side]);
      if (editor.replace({first, add, &relu}, fused)) {
        return;
      }
    }
  }
}

void fuse_batch_norm_relu_grad(GraphEditor& editor, const Node& norm_grad) {
  const ValueId masked = norm_grad.inputs[0];
  const Node* mask = editor.producer(masked, "relu_grad");
  if (mask == nullptr || mask->call.inputs[0] != mask->call.inputs[1]) {
    return;
  }
  std::vector<const Node*> parts{mask, &norm_grad};
  Node fused = norm_grad;
  fused.call.op = "batch_norm_relu_grad";
  fused.inputs[0] = mask->inputs[0];
  fused.inputs.push_back(mask->inputs[1]);
  if (const Node* add = editor.sole_producer(mask->inputs[0], "add"); is_sum_of_equal_shapes(add)) {
    fused.inputs[0] = add->inputs[0];
    fused.inputs.push_back(add->inputs[1]);
    parts.push_back(add);
  }
  if (!editor.is_read_once(masked)) {
    fused.outputs.push_back(masked);
  }
  editor.replace(parts, fused);
}

/// Looks through a reshape that keeps the last axis, as a linear layer on tokens has. The list starts with
/// the product, or is empty. Stacks of products are left alone.
std::vector<const Node*> product_behind(const GraphEditor& editor, ValueId value) {
  const Node* reshape = editor.sole_producer(value, "reshape");
  const Node* matmul = editor.sole_producer(reshape != nullptr ? reshape->inputs[0] : value, "matmul");
  const Shape& shape = editor.type(value).shape;
  if (matmul == nullptr || matmul->call.outputs[0].rank() != 2 || shape.size() < 2 ||
      shape.back() != matmul->call.outputs[0].shape.back()) {
    return {};
  }
  return reshape != nullptr ? std::vector{matmul, reshape} : std::vector{matmul};
}

/// Gives the first of `parts` more inputs, and the output of `last`. An op outside the layer stays apart,
/// since it must be done in float32 and the layer need not.
void absorb(GraphEditor& editor, std::vector<const Node*> parts, const Node& last,
            const std::vector<ValueId>& inputs, const std::string& fused_op) {
  if (parts.empty() || parts[0] == nullptr || parts[0]->is_in_layer != last.is_in_layer) {
    return;
  }
  Node fused = *parts[0];
  fused.call.op = fused_op;
  fused.inputs.insert(fused.inputs.end(), inputs.begin(), inputs.end());
  fused.outputs[0] = last.outputs[0];
  parts.push_back(&last);
  editor.replace(parts, fused);
}

const Node* biased_product(const GraphEditor& editor, ValueId value) {
  const Node* fused = editor.sole_producer(value, "matmul_add");
  return fused != nullptr && fused->call.inputs.back().rank() == 1 ? fused : nullptr;
}

/// An addend is taken only from the left, where a residual or the sum of earlier gradients stands. Those are
/// ready before the product is, so the product does not have to wait and keep its operands in memory.
void fuse_matmul_add(GraphEditor& editor, const Node& add) {
  if (acts_per_channel(&add)) {
    absorb(editor, product_behind(editor, add.inputs[0]), add, {add.inputs[1]}, "matmul_add");
  } else if (is_sum_of_equal_shapes(&add)) {
    const Node* biased = biased_product(editor, add.inputs[1]);
    absorb(editor, biased != nullptr ? std::vector{biased} : product_behind(editor, add.inputs[1]), add,
           {add.inputs[0]}, "matmul_add");
  }
}

/// A residual branch with a factor on each channel.
void fuse_matmul_scale_add(GraphEditor& editor, const Node& add) {
  const Node* multiply = editor.sole_producer(add.inputs[1], "multiply");
  if (is_sum_of_equal_shapes(&add) && acts_per_channel(multiply)) {
    absorb(editor, {biased_product(editor, multiply->inputs[0]), multiply}, add,
           {multiply->inputs[1], add.inputs[0]}, "matmul_scale_add");
  }
}

void fuse_matmul_gelu(GraphEditor& editor, const Node& gelu) {
  absorb(editor, {biased_product(editor, gelu.inputs[0])}, gelu, {}, "matmul_gelu");
}

/// With fixed statistics, batch norm is such a scaling.
void fuse_conv_scale_shift(GraphEditor& editor, const Node& scaling) {
  absorb(editor, {editor.sole_producer(scaling.inputs[0], "conv2d")}, scaling,
         {scaling.inputs.begin() + 1, scaling.inputs.end()}, "conv2d_" + scaling.call.op);
}

void fuse_layer_norm_grad_add(GraphEditor& editor, const Node& add) {
  if (is_sum_of_equal_shapes(&add)) {
    absorb(editor, {editor.sole_producer(add.inputs[1], "layer_norm_grad")}, add, {add.inputs[0]},
           "layer_norm_grad_add");
  }
}

void fuse_interpolation(GraphEditor& editor, const Node& add) {
  const Node* multiply = editor.sole_producer(add.inputs[1], "multiply");
  if (multiply == nullptr || multiply->call.inputs[0].rank() != 0) {
    return;
  }
  const Node* gap = editor.sole_producer(multiply->inputs[1], "subtract");
  if (is_sum_of_equal_shapes(gap) && gap->inputs[1] == add.inputs[0]) {
    editor.replace({gap, multiply, &add}, {.call = {.op = "interpolate"},
                                           .inputs = {add.inputs[0], gap->inputs[0], multiply->inputs[0]},
                                           .outputs = add.outputs,
                                           .path = add.path});
  }
}

struct Pattern {
  const char* last_op;
  const char* fused_op;
  void (*rewrite)(GraphEditor&, const Node& last);
  const char* switch_name = fused_op;
};

constexpr std::array patterns{
    Pattern{"matmul", "matmul", fuse_transposes, "transposes"},
    Pattern{"add", "scale_shift", fuse_scale_shift},
    Pattern{"relu", "scale_shift_relu",
            [](GraphEditor& editor, const Node& relu) { fuse_into_relu(editor, relu, "scale_shift"); }},
    Pattern{"relu", "batch_norm_relu",
            [](GraphEditor& editor, const Node& relu) { fuse_into_relu(editor, relu, "batch_norm"); }},
    Pattern{"batch_norm_grad", "batch_norm_relu_grad", fuse_batch_norm_relu_grad},
    Pattern{"add", "matmul_add", fuse_matmul_add},
    Pattern{"add", "matmul_scale_add", fuse_matmul_scale_add},
    Pattern{"gelu", "matmul_gelu", fuse_matmul_gelu},
    Pattern{"scale_shift", "conv2d_scale_shift", fuse_conv_scale_shift},
    Pattern{"scale_shift_relu", "conv2d_scale_shift_relu", fuse_conv_scale_shift},
    Pattern{"add", "layer_norm_grad_add", fuse_layer_norm_grad_add},
    Pattern{"add", "interpolate", fuse_interpolation},
};

}  // namespace

void prune(Graph& graph) {
  std::vector<bool> is_needed(graph.types.size());
  for (const ValueId result : graph.results()) {
    is_needed[result] = true;
  }
  const auto is_unused = [&](const Node& node) {
    return std::ranges::none_of(node.outputs, [&](ValueId output) { return is_needed[output]; });
  };
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (!is_unused(node)) {
      for (const ValueId input : node.inputs) {
        is_needed[input] = true;
      }
    }
  }
  std::erase_if(graph.nodes, is_unused);
}

void fuse(Graph& graph, const Backend& backend) {
  GraphEditor editor(graph);
  for (const Pattern& pattern : patterns) {
    if (!backend.has_kernel(pattern.fused_op) || is_disabled(pattern.switch_name)) {
      continue;
    }
    for (const Node& node : graph.nodes) {
      if (node.call.op == pattern.last_op) {
        pattern.rewrite(editor, node);
      }
    }
  }
  editor.finish();
  prune(graph);
}

std::vector<std::string> pattern_switches() {
  std::vector<std::string> names(patterns.size());
  std::ranges::transform(patterns, names.begin(), &Pattern::switch_name);
  return names;
}

}  // namespace sidelight
