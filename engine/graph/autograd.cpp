#include "graph/autograd.hpp"

#include <algorithm>

namespace sidelight {
namespace {

/// Those that the gradient of the node's output goes to.
const std::vector<ValueId>& sources_of(const Tracer& tracer, const Node& node) {
  const AttachedGradient* attached = tracer.attached_gradient(node.outputs[0]);
  return attached != nullptr ? attached->inputs : node.inputs;
}

/// Marks the values through which a gradient can reach one of the inputs.
std::vector<bool> depend_on(const Tracer& tracer, const Tensors& inputs) {
  std::vector<bool> depends(tracer.graph().types.size());
  for (const Tensor& input : inputs) {
    depends[tracer.value_of(input)] = true;
  }
  for (const Node& node : tracer.graph().nodes) {
    const bool is_reached =
        std::ranges::any_of(sources_of(tracer, node), [&](ValueId input) { return depends[input]; });
    if (is_reached && node.call.op != "stop_gradient") {
      depends[node.outputs[0]] = true;
    }
  }
  return depends;
}

Tensors tensors_of(const Tracer& tracer, const std::vector<ValueId>& values) {
  Tensors tensors;
  for (const ValueId value : values) {
    tensors.push_back(tracer.tensor(value));
  }
  return tensors;
}

Tensors apply_attached_rule(const Tracer& tracer, const AttachedGradient& attached, const Tensor& gradient) {
  try {
    Tensors shares = attached.rule(gradient);
    need(shares.size() == attached.inputs.size(), "it gave {} gradients for {} inputs", shares.size(),
         attached.inputs.size());
    for (size_t input = 0; input < shares.size(); ++input) {
      const TensorType& wanted = tracer.graph().types[attached.inputs[input]];
      if (shares[input].defined() && tracer.type_of(shares[input]) != wanted) {
        throw InputError("it gave a gradient of the shape {} for input {}, which is {}",
                         format_shape(shares[input].shape()), input, format_shape(wanted.shape));
      }
    }
    return shares;
  } catch (const std::runtime_error& fault) {
    throw InputError("a custom gradient of {} failed: {}", attached.author, fault.what());
  }
}

Tensors apply_gradient_rule(Tracer& tracer, const Node& node, const Tensor& gradient) {
  tracer.set_path(node.path + " (backward)");
  tracer.set_in_layer(node.is_in_layer);
  if (const AttachedGradient* attached = tracer.attached_gradient(node.outputs[0])) {
    return apply_attached_rule(tracer, *attached, gradient);
  }
  const OpDefinition& op = definition_of(node.call);
  if (op.gradient == nullptr) {
    throw InputError("{} in {} has no gradient; wrap its result in stop_gradient", node.call.op, node.path);
  }
  return op.gradient(
      {node.call, tensors_of(tracer, node.inputs), tensors_of(tracer, node.outputs), gradient});
}

}  // namespace

Tensors differentiate(Tracer& tracer, const Tensor& scalar, const Tensors& inputs) {
  if (scalar.elements() != 1) {
    throw InputError("only a scalar can be differentiated, not {}", format_shape(scalar.shape()));
  }
  const std::string outer_path = tracer.path();
  const bool was_in_layer = tracer.is_in_layer();
  const std::vector<bool> depends = depend_on(tracer, inputs);
  const auto is_wanted = [&](ValueId value) { return depends[value]; };
  const size_t forward_nodes = tracer.graph().nodes.size();

  Tensors gradients(depends.size());
  if (is_wanted(tracer.value_of(scalar))) {
    gradients[tracer.value_of(scalar)] = full(scalar, scalar.shape(), 1);
  }
  for (size_t index = forward_nodes; index-- > 0;) {
    // A copy, because the rule adds nodes.
    const Node node = tracer.graph().nodes[index];
    const Tensor gradient = gradients[node.outputs[0]];
    const std::vector<ValueId>& sources = sources_of(tracer, node);
    if (!gradient.defined() || std::ranges::none_of(sources, is_wanted)) {
      continue;
    }
    const Tensors shares = apply_gradient_rule(tracer, node, gradient);
    for (size_t input = 0; input < shares.size(); ++input) {
      if (shares[input].defined() && is_wanted(sources[input])) {
        Tensor& total = gradients[sources[input]];
        total = total.defined() ? total + shares[input] : shares[input];
      }
    }
  }
  tracer.set_path(outer_path);
  tracer.set_in_layer(was_in_layer);

  Tensors found;
  for (const Tensor& input : inputs) {
    found.push_back(gradients[tracer.value_of(input)]);
  }
  return found;
}

}  // namespace sidelight
