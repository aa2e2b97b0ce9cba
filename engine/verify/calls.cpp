#include "verify/calls.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.hpp"
#include "graph/op.hpp"
#include "host/manifest.hpp"

namespace sidelight {
namespace {

void add_types(std::vector<std::string>& words, const std::vector<TensorType>& types) {
  constexpr size_t most = 7;
  const size_t shown = types.size() > most ? 1 : types.size();
  for (size_t index = 0; index < shown; ++index) {
    words.push_back(describe_type(types[index]));
  }
  if (shown < types.size()) {
    words.push_back(fmt::format("and {} more", types.size() - shown));
  }
}

bool is_worth_showing(const OpCall& call, const std::string& name, const sl::Value& value) {
  if (name == "shape" || value.kind() == SL_NUMBERS) {
    return false;
  }
  const auto op = op_table().find(call.op);
  return op == op_table().end() || !op->second.attributes.contains(name) ||
         !(op->second.attributes.at(name) == value);
}

double elements(const TensorType& type) {
  return static_cast<double>(type.elements());
}

double convolution_flops(const TensorType& output, const TensorType& weight) {
  return 2 * elements(output) * elements(weight) / static_cast<double>(weight.shape[0]);
}

}  // namespace

std::string describe_type(const TensorType& type) {
  return fmt::format("{}[{}]", name_of(type.dtype), fmt::join(type.shape, ","));
}

std::string describe_call(const OpCall& call) {
  std::vector<std::string> words{call.op};
  add_types(words, call.inputs);
  words.emplace_back("->");
  add_types(words, call.outputs);
  for (const auto& [name, value] : call.attributes) {
    if (is_worth_showing(call, name, value)) {
      words.push_back(name + "=" + format_value(value));
    }
  }
  return join(words, " ");
}

bool has_bf16(const OpCall& call) {
  return std::ranges::count(call.inputs, DType::bf16, &TensorType::dtype) > 0 ||
         std::ranges::count(call.outputs, DType::bf16, &TensorType::dtype) > 0;
}

bool is_convolution(const OpCall& call) {
  return call.op == "conv2d" || call.op == "conv2d_grad_input" || call.op == "conv2d_grad_weight";
}

double count_flops(const OpCall& call) {
  if (is_convolution(call)) {
    return convolution_flops(call.op == "conv2d" ? call.outputs[0] : call.inputs[0],
                             call.op == "conv2d_grad_weight" ? call.outputs[0] : call.inputs[1]);
  }
  if (call.op == "matmul" || call.op == "matmul_add") {
    const Shape& a = call.inputs[0].shape;
    const int64_t terms = a[a.size() - (call.flag("transpose_a") ? 2 : 1)];
    return 2 * elements(call.outputs[0]) * static_cast<double>(terms);
  }
  if (call.op == "attention" || call.op == "attention_grad") {
    // The gradient has four products, and computes the scores again.
    const bool is_forward = call.op == "attention";
    const TensorType& context = is_forward ? call.outputs[0] : call.inputs[0];
    return 2 * (is_forward ? 2 : 5) * elements(context) * static_cast<double>(context.shape[1]);
  }
  return 0;
}

double count_bytes(const OpCall& call) {
  const bool reads_only_what_it_writes = call.op == "slice" || call.op == "gather";
  size_t bytes = 0;
  for (const TensorType& input : call.inputs) {
    bytes += reads_only_what_it_writes ? std::min(input.bytes(), call.outputs[0].bytes()) : input.bytes();
  }
  for (const TensorType& output : call.outputs) {
    bytes += output.bytes();
  }
  return static_cast<double>(bytes);
}

}  // namespace sidelight
