#include "runtime/call_cost.hpp"

#include <algorithm>

namespace sidelight {
namespace {

double elements(const TensorType& type) {
  return static_cast<double>(type.elements());
}

}  // namespace

Convolution::Convolution(const OpCall& call)
    : result(call.op.starts_with("conv2d_grad_weight")  ? Part::weight
             : call.op.starts_with("conv2d_grad_input") ? Part::x
                                                        : Part::y),
      batches(result == Part::weight ? std::ssize(call.inputs) / 2 : std::ssize(call.outputs)),
      x((result == Part::x ? call.outputs[0] : call.inputs[result == Part::y ? 0 : 1]).shape),
      weight((result == Part::weight ? call.outputs[0] : call.inputs.back()).shape),
      y((result == Part::y ? call.outputs : call.inputs)[0].shape) {}

double count_flops(const OpCall& call) {
  if (call.op.starts_with("conv2d")) {
    const Convolution parts(call);
    const int64_t terms = element_count(parts.weight) / parts.weight[0];
    return 2 * static_cast<double>(parts.batches * element_count(parts.y)) * static_cast<double>(terms);
  }
  if (call.op.starts_with("matmul")) {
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
