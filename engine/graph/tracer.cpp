#include "graph/tracer.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "graph/graph_table.hpp"

namespace sidelight {
namespace {

constexpr int64_t most_axes = 8;

const OpDefinition& find_op(const std::string& name) {
  const auto found = op_table().find(name);
  if (found == op_table().end() || !found->second.is_traced()) {
    std::vector<std::string> names = names_in(op_table());
    std::erase_if(names, [](const std::string& op) { return !op_table().at(op).is_traced(); });
    throw InputError("there is no op '{}'; {}", name, suggest_name(name, names));
  }
  return found->second;
}

Attributes with_defaults(const Attributes& given, const OpDefinition& op) {
  Attributes attributes = op.attributes;
  for (const auto& [name, value] : given) {
    const auto known = attributes.find(name);
    if (known == attributes.end()) {
      throw InputError("no attribute '{}' ({})", name, suggest_name(name, names_in(attributes)));
    }
    need(known->second.kind() == value.kind(), "another type for its attribute '{}'", name);
    known->second = value;
  }
  return attributes;
}

std::vector<TensorType> infer_outputs(const OpCall& call, const OpDefinition& op, DType real) {
  if (op.inputs == OpDefinition::any_number) {
    need(!call.inputs.empty(), "at least one tensor");
  } else {
    need(call.inputs.size() == op.inputs, "{} tensors", op.inputs);
  }
  for (size_t input = 0; input < call.inputs.size(); ++input) {
    need(call.inputs[input].dtype == real || std::ranges::count(op.untyped_inputs, input) > 0,
         "floats as input {}, not {}", input, name_of(call.inputs[input].dtype));
  }
  std::vector<TensorType> outputs = op.infer(call, real);
  for (const TensorType& output : outputs) {
    need(output.elements() > 0 && output.rank() <= most_axes,
         "a result that is not empty and has at most {} axes, not {}", most_axes, format_shape(output.shape));
  }
  return outputs;
}

std::string describe_inputs(const OpCall& call) {
  std::vector<std::string> shapes;
  shapes.reserve(call.inputs.size());
  for (const TensorType& input : call.inputs) {
    shapes.push_back(format_shape(input.shape));
  }
  return shapes.empty() ? "no tensor" : join(shapes, " and ");
}

/// Whether each row of the second input makes one channel of the result from all channels of the first.
bool is_layer(const OpCall& call) {
  return (call.op == "matmul" && call.flag("transpose_b") && call.inputs[1].rank() == 2) ||
         (call.op == "conv2d" && call.attributes.at("groups") == sl::Value(1));
}

}  // namespace

Tracer::Tracer(DType real) : real_(real), handle_(open_graph_handle(*this)) {}

Tracer::~Tracer() {
  close_graph_handle(handle_);
}

Tensor Tracer::input(const std::string& name, const TensorType& type) {
  if (!graph_.inputs.contains(name)) {
    graph_.inputs[name] = add_value(type);
  }
  return tensor(graph_.inputs.at(name));
}

void Tracer::output(const std::string& name, const Tensor& tensor) {
  graph_.outputs[name] = value_of(tensor);
}

Tensor Tracer::read_state(const std::string& name, const TensorType& type) {
  const std::string full_name = prefix + name;
  if (!graph_.states.contains(full_name)) {
    const ValueId value = add_value(type);
    graph_.states[full_name] = {.before = value, .after = value};
  }
  return tensor(graph_.states.at(full_name).after);
}

void Tracer::write_state(const std::string& name, const TensorType& type, const Tensor& value) {
  if (type_of(value) != type) {
    throw InputError("the state '{}' is {} {}, so it cannot take {} {}", name, name_of(type.dtype),
                     format_shape(type.shape), name_of(type_of(value).dtype), format_shape(value.shape()));
  }
  read_state(name, type);
  graph_.states.at(prefix + name).after = value_of(stop_gradient(value));
}

Tensors Tracer::apply(const std::string& op, const Tensors& inputs, const Attributes& attributes) {
  const OpDefinition& definition = find_op(op);
  Node node{.call = {.op = op}, .path = prefix + path_, .is_in_layer = is_in_layer_};
  for (const Tensor& input : inputs) {
    node.inputs.push_back(value_of(input));
    node.call.inputs.push_back(type_of(input));
  }
  try {
    node.call.attributes = with_defaults(attributes, definition);
    node.call.outputs = infer_outputs(node.call, definition, real_);
  } catch (const InputError& requirement) {
    throw InputError("{}{} needs {}; it got {}", op, path_.empty() ? "" : " in " + path_, requirement.what(),
                     describe_inputs(node.call));
  }

  if (is_layer(node.call) && low_rank_sums_.contains(node.inputs[1])) {
    const LowRankSum& parts = low_rank_sums_.at(node.inputs[1]);
    const Tensor narrow = apply(op, {inputs[0], parts.down}, attributes)[0];
    return {apply(op, {inputs[0], parts.base}, attributes)[0] + linear(narrow, parts.up)};
  }

  Tensors outputs;
  for (const TensorType& type : node.call.outputs) {
    node.outputs.push_back(add_value(type));
    outputs.push_back(tensor(node.outputs.back()));
  }
  graph_.nodes.push_back(std::move(node));
  return outputs;
}

Tensor Tracer::attach_gradient(const Tensor& value, const Tensors& inputs, sl::GradientRule rule,
                               bool is_surrogate) {
  if (is_surrogate && ignores_surrogates_) {
    return value;
  }
  AttachedGradient attached{.rule = std::move(rule), .author = author};
  for (const Tensor& input : inputs) {
    attached.inputs.push_back(value_of(input));
  }
  // A view, so the rule has a value of its own at no cost.
  const Tensor output = reshape(value, value.shape());
  attached_.emplace(value_of(output), std::move(attached));
  return output;
}

const AttachedGradient* Tracer::attached_gradient(ValueId value) const {
  const auto found = attached_.find(value);
  return found == attached_.end() ? nullptr : &found->second;
}

Tensor Tracer::tensor(ValueId value) const {
  return Tensor({handle_, value});
}

ValueId Tracer::value_of(const Tensor& tensor) const {
  const sl_tensor& handle = tensor.handle();
  if (handle.graph.serial != handle_.serial || handle.id < 0 || handle.id >= std::ssize(graph_.types)) {
    refuse_stale_tensor();
  }
  return handle.id;
}

ValueId Tracer::add_value(const TensorType& type) {
  graph_.types.push_back(type);
  return std::ssize(graph_.types) - 1;
}

}  // namespace sidelight
