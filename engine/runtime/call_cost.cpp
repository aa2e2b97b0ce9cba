#include "runtime/call_cost.hpp"

#include <algorithm>

#include "graph/attention_layout.hpp"

namespace sidelight {

Convolution::Convolution(const OpCall& call)
    : pass(definition_of(call).pass),
      batches(pass == OpPass::weight_gradient ? std::ssize(call.inputs) / 2 : std::ssize(call.outputs)),
      x((pass == OpPass::gradient ? call.outputs[0] : call.inputs[pass == OpPass::forward ? 0 : 1]).shape),
      weight((pass == OpPass::weight_gradient ? call.outputs[0] : call.inputs[call.outputs.size()]).shape),
      y((pass == OpPass::forward ? call.outputs : call.inputs)[0].shape) {}

double count_flops(const OpCall& call) {
  const OpFamily family = family_of(call);
  if (family == OpFamily::convolution) {
    const Convolution parts(call);
    const int64_t terms = element_count(parts.weight) / parts.weight[0];
    return 2 * static_cast<double>(parts.batches * element_count(parts.y)) * static_cast<double>(terms);
  }
  if (family == OpFamily::product) {
    const Shape& a = call.inputs[0].shape;
    const int64_t terms = a[a.size() - (call.flag("transpose_a") ? 2 : 1)];
    return 2 * static_cast<double>(call.outputs[0].elements()) * static_cast<double>(terms);
  }
  if (family == OpFamily::attention) {
    const AttentionLayout layout(call);
    // The gradient has four products, and computes the scores again.
    const double products = layout.is_gradient ? 5 : 2;
    return 2 * products * static_cast<double>(layout.batch * layout.queries.tokens * layout.width()) *
           static_cast<double>(layout.keys.tokens);
  }
  return 0;
}

double count_bytes(const OpCall& call) {
  const bool reads_only_what_it_writes =
      family_of(call) == OpFamily::slicing || family_of(call) == OpFamily::gather;
  size_t bytes = 0;
  for (const TensorType& input : call.inputs) {
    bytes += reads_only_what_it_writes ? std::min(input.bytes(), call.outputs[0].bytes()) : input.bytes();
  }
  for (const TensorType& output : call.outputs) {
    bytes += output.bytes();
  }
  return static_cast<double>(bytes);
}

double work_of(const OpCall& call) {
  // A CPU does about this many while it moves a byte.
  constexpr double flops_per_byte = 8;
  return is_view(call) ? 0 : count_flops(call) + flops_per_byte * count_bytes(call);
}

}  // namespace sidelight
