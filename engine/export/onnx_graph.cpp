#include "export/onnx_graph.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"

namespace sidelight {
namespace {

/// `other` is the same call at another batch size. Only the attribute `shape` may follow the batch.
bool depends_on_batch(const OpCall& call, const OpCall& other) {
  const RowRule& rule = definition_of(call).rows;
  const std::optional<RowUse> rows = rule ? rule(call) : std::nullopt;
  const bool takes_statistics = rows && std::ranges::count(rows->outputs, RowUse::Output::joined) > 0;
  return takes_statistics || std::ranges::any_of(call.attributes, [&](const auto& named) {
           return named.first != "shape" && named.second != other.attributes.at(named.first);
         });
}

}  // namespace

OnnxGraph::OnnxGraph(const TwoTraces& traces, std::map<ValueId, HostTensor> constants, OnnxPort input)
    : traces_(traces), constants_(std::move(constants)), model_{.input = std::move(input)} {
  channels_first_[traces.first.inputs.at(model_.input.name)] = model_.input.name;
  for (const auto& [name, use] : traces.first.states) {
    state_names_[use.before] = name;
  }
}

void OnnxGraph::convert(size_t index) {
  node_ = &traces_.first.nodes[index];
  const OpCall& call = node_->call;
  if (depends_on_batch(call, traces_.second.nodes[index].call)) {
    throw InputError("{} in {} depends on the other images of its batch, so it cannot be exported to ONNX",
                     call.op, node_->path);
  }
  const OnnxRule& rule = definition_of(call).onnx;
  if (!rule.write) {
    throw InputError("{} in {} cannot be exported to ONNX; export the weights as safetensors instead",
                     call.op, node_->path);
  }
  channels_first_inputs_ = rule.layout == OnnxRule::Layout::channels_first ? 1 : 0;
  if (rule.layout == OnnxRule::Layout::either && can_stay_channels_first()) {
    channels_first_inputs_ = call.inputs.size();
  }
  const OnnxNames outputs = rule.write(call, *this);
  for (size_t output = 0; output < outputs.size(); ++output) {
    (channels_first_inputs_ > 0 ? channels_first_ : plain_)[node_->outputs[output]] = outputs[output];
  }
}

bool OnnxGraph::can_stay_channels_first() const {
  bool any_is = false;
  for (size_t index = 0; index < node_->inputs.size(); ++index) {
    const int64_t rank = node_->call.inputs[index].rank();
    if (rank > 4 || (rank < 4 && !is_constant(node_->inputs[index]))) {
      return false;
    }
    any_is |= has_channels_first_input(index);
  }
  return any_is;
}

std::string OnnxGraph::input(size_t index) {
  return index < channels_first_inputs_ ? channels_first_input(index) : plain(node_->inputs[index]);
}

bool OnnxGraph::has_channels_first_input(size_t index) const {
  return channels_first_.contains(node_->inputs[index]) && !is_constant(node_->inputs[index]);
}

std::string OnnxGraph::new_name(const std::string& kind) {
  return fmt::format("{}/{}_{}", node_->path, kind, ++names_);
}

std::vector<std::string> OnnxGraph::add_with_outputs(size_t outputs, const std::string& op,
                                                     std::vector<std::string> inputs, Attributes attributes) {
  std::vector<std::string> names(outputs);
  std::ranges::generate(names, [&] { return new_name(op); });
  model_.nodes.push_back({op, std::move(inputs), names, std::move(attributes)});
  return names;
}

std::string OnnxGraph::add_constant(const HostTensor& value, const std::string& wanted_name) {
  std::string name = wanted_name.empty() ? new_name("constant") : wanted_name;
  model_.constants[name] = is_float(value.type().dtype) ? value.converted_to(DType::f32) : value;
  return name;
}

std::string OnnxGraph::number(double value) {
  return add_constant({{DType::f32, {}}, {value}});
}

std::string OnnxGraph::integers(const Integers& values) {
  return add_constant({{DType::i64, {std::ssize(values)}}, Numbers(values.begin(), values.end())});
}

std::string OnnxGraph::shape_of(ValueId value, bool may_guess) {
  Shape fixed = traces_.first.types[value].shape;
  const Shape& other = traces_.second.types[value].shape;
  Integers per_image(fixed.size());
  for (size_t axis = 0; axis < fixed.size(); ++axis) {
    if (fixed[axis] != other.at(axis)) {
      per_image[axis] = fixed[axis] / TwoTraces::first_batch;
      if (per_image[axis] * TwoTraces::second_batch != other[axis]) {
        throw InputError(
            "a size in {} is no multiple of the number of images, which ONNX's free batch axis needs",
            node_->path);
      }
      fixed[axis] = 0;
    }
  }
  const auto varying = std::ranges::count(fixed, 0);
  if (varying == 0 || (varying == 1 && may_guess)) {
    std::ranges::replace(fixed, 0, -1);
    return integers(fixed);
  }
  const std::string batch = add("Shape", {model_.input.name}, {{"end", 1}});
  return add("Add", {add("Mul", {batch, integers(per_image)}), integers(fixed)});
}

std::string OnnxGraph::plain(ValueId value) {
  if (!plain_.contains(value)) {
    plain_[value] = is_constant(value)
                        ? add_constant(constants_.at(value), state_names_[value])
                        : add("Transpose", {channels_first_.at(value)}, {{"perm", Integers{0, 2, 3, 1}}});
  }
  return plain_.at(value);
}

/// A constant first gets leading axes of size 1, as in broadcasting.
std::string OnnxGraph::channels_first_input(size_t index) {
  const ValueId value = node_->inputs[index];
  if (channels_first_.contains(value)) {
    return channels_first_.at(value);
  }
  Shape shape = traces_.first.types[value].shape;
  const bool has_four_axes = shape.size() == 4;
  shape.insert(shape.begin(), 4 - shape.size(), 1);
  if (is_constant(value) && shape[1] * shape[2] == 1) {
    const HostTensor& constant = constants_.at(value);
    return channels_first_[value] =
               add_constant({{constant.type().dtype, {shape[0], shape[3], 1, 1}}, constant.numbers()});
  }
  const std::string whole = has_four_axes ? plain(value) : add("Reshape", {plain(value), integers(shape)});
  return channels_first_[value] = add("Transpose", {whole}, {{"perm", Integers{0, 3, 1, 2}}});
}

OnnxModel OnnxGraph::finish() {
  for (const auto& [name, value] : traces_.first.outputs) {
    const Shape& shape = traces_.first.types[value].shape;
    model_.nodes.push_back({"Identity", {plain(value)}, {name}});
    model_.outputs.push_back({name, {shape.begin() + 1, shape.end()}});
  }
  return std::move(model_);
}

}  // namespace sidelight
