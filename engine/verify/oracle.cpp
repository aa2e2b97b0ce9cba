#include "verify/oracle.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "graph/tracer.hpp"
#include "runtime/executor.hpp"
#include "runtime/load_backend.hpp"

namespace sidelight {
namespace {

using In = const Tensors&;
using Call = const OpCall&;
using Definition = Tensors (*)(In, Call);

Tensors leading(In x, std::ptrdiff_t count) {
  return {x.begin(), x.begin() + count};
}

/// Adds the input at that index, which is optional.
Tensor plus_input(const Tensor& value, In x, size_t index) {
  return index < x.size() ? value + x[index] : value;
}

Tensors batch_norm_relu(In x, Call call) {
  Tensors outputs = apply_op("batch_norm", leading(x, 3), call.attributes);
  outputs[0] = relu(plus_input(outputs[0], x, 3));
  return outputs;
}

Tensor normalise_with(const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& mean,
                      const Tensor& variance, Call call) {
  return (x - mean) / sqrt(variance + call.number("epsilon")) * weight + bias;
}

Tensors batch_norm_apply(In x, Call call) {
  return {normalise_with(x[0], x[1], x[2], x[3], x[4], call)};
}

Tensors batch_norm_relu_grad(In x, Call call) {
  const Tensor masked = apply_op("relu_grad", {plus_input(x[0], x, 6), x[5]})[0];
  Tensors outputs = apply_op("batch_norm_grad", {masked, x[1], x[2], x[3], x[4]}, call.attributes);
  outputs.push_back(masked);
  return outputs;
}

Tensors batch_norm_relu_grad_from_x(In x, Call call) {
  Tensors with_y = x;
  with_y[5] = normalise_with(x[1], x[2], x[5], x[3], x[4], call);
  return batch_norm_relu_grad(with_y, call);
}

Tensors layer_norm_grad_add(In x, Call /*call*/) {
  Tensors outputs = apply_op("layer_norm_grad", leading(x, 5));
  outputs[0] = outputs[0] + x[5];
  return outputs;
}

Tensors matmul_add(In x, Call call) {
  const Tensor product = apply_op("matmul", leading(x, 2), call.attributes)[0];
  return {plus_input(plus_input(reshape(product, call.outputs[0].shape), x, 2), x, 3)};
}

Tensors with_each(const char* op, In x, Call call) {
  Tensors outputs;
  for (size_t index = 0; index + 1 < x.size(); ++index) {
    outputs.push_back(apply_op(op, {x[index], x.back()}, call.attributes)[0]);
  }
  return outputs;
}

Tensors conv2d_grad_weight_sum(In x, Call call) {
  Tensor total = full(x[0], {}, 0);
  for (size_t index = 0; index < x.size(); index += 2) {
    total = total + apply_op("conv2d_grad_weight", {x[index], x[index + 1]}, call.attributes)[0];
  }
  return {total};
}

const std::map<std::string, Definition>& definitions() {
  static const std::map<std::string, Definition> table{
      {"batch_norm_apply", batch_norm_apply},
      {"batch_norm_apply_relu",
       [](In x, Call call) { return Tensors{relu(plus_input(batch_norm_apply(x, call)[0], x, 5))}; }},
      {"batch_norm_relu", batch_norm_relu},
      {"batch_norm_relu_grad", batch_norm_relu_grad},
      {"batch_norm_relu_grad_from_x", batch_norm_relu_grad_from_x},
      {"cast", [](In x, Call) { return x; }},
      {"conv2d_each", [](In x, Call call) { return with_each("conv2d", x, call); }},
      {"conv2d_grad_input_each", [](In x, Call call) { return with_each("conv2d_grad_input", x, call); }},
      {"conv2d_grad_weight_sum", conv2d_grad_weight_sum},
      {"interpolate", [](In x, Call) { return Tensors{x[0] + x[2] * (x[1] - x[0])}; }},
      {"layer_norm_grad_add", layer_norm_grad_add},
      {"matmul_add", matmul_add},
      {"scale_shift", [](In x, Call) { return Tensors{x[0] * x[1] + x[2]}; }},
      {"scale_shift_relu", [](In x, Call) { return Tensors{relu(plus_input(x[0] * x[1] + x[2], x, 3))}; }},
  };
  return table;
}

}  // namespace

Backend& reference_backend() {
  static const std::unique_ptr<Backend> backend = load_backend("reference", {});
  return *backend;
}

std::vector<std::string> planned_ops() {
  return names_in(definitions());
}

std::vector<HostTensor> expected_outputs(const OpCall& call, const std::vector<HostTensor>& inputs) {
  const auto definition = definitions().find(call.op);
  if (definition == definitions().end() && !op_table().contains(call.op)) {
    throw Error("the op {} cannot be checked, because engine/verify/oracle.cpp does not define it", call.op);
  }
  Tracer tracer(call.outputs[0].dtype == DType::f64 ? DType::f64 : DType::f32);
  const auto widened = [](DType dtype) { return dtype == DType::bf16 ? DType::f32 : dtype; };
  Tensors traced;
  for (const HostTensor& input : inputs) {
    traced.push_back(
        tracer.input(std::to_string(traced.size()), {widened(input.type().dtype), input.shape()}));
  }
  const Tensors results = definition != definitions().end() ? definition->second(traced, call)
                                                            : tracer.apply(call.op, traced, call.attributes);
  for (size_t index = 0; index < call.outputs.size(); ++index) {
    tracer.output(std::to_string(index), results.at(index));
  }

  const StateStore no_states(reference_backend());
  Executor executor(Plan(tracer.graph(), reference_backend(), {.fuse = false, .reuse_memory = false}),
                    no_states);
  for (size_t index = 0; index < inputs.size(); ++index) {
    executor.set_input(std::to_string(index),
                       inputs[index].converted_to(widened(inputs[index].type().dtype)));
  }
  executor.run();
  std::vector<HostTensor> outputs;
  outputs.reserve(call.outputs.size());
  for (size_t index = 0; index < call.outputs.size(); ++index) {
    outputs.push_back(executor.output(std::to_string(index)));
  }
  return outputs;
}

}  // namespace sidelight
