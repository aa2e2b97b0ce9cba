#include "cuda/lowering/mapping.hpp"

namespace sidelight::cuda {
namespace {

const std::map<std::string, Function>& functions() {
#define SIDELIGHT_NAMED_FUNCTION(op, Formula) {#op, Function::op},
  static const std::map<std::string, Function> by_op{{"affine", Function::affine},
                                                     {"broadcast", Function::copy},
                                                     {"cast", Function::copy},
                                                     {"clamp", Function::clamp},
                                                     {"gelu", Function::gelu},
                                                     {"gelu_grad", Function::gelu_grad},
                                                     SIDELIGHT_UNARY_FORMULAS(SIDELIGHT_NAMED_FUNCTION)
                                                         SIDELIGHT_BINARY_FORMULAS(SIDELIGHT_NAMED_FUNCTION)};
  return by_op;
}

Formula formula_of(const OpCall& call) {
  const Function function = functions().at(call.op);
  const auto number = [&](const char* name) { return static_cast<float>(call.number(name)); };
  if (function == Function::affine) {
    return {function, number("scale"), number("shift")};
  }
  return function == Function::clamp ? Formula{function, number("low"), number("high")} : Formula{function};
}

Kernel elementwise(Gpu& gpu, const OpCall& call) {
  const Shape& shape = call.outputs[0].shape;
  return as_kernel(
      gpu, {shape, formula_of(call), dense_view(call.outputs[0]), broadcast_view(call.inputs[0], shape),
            call.inputs.size() > 1 ? broadcast_view(call.inputs[1], shape) : View{}});
}

}  // namespace

void add_elementwise(LoweringTable& table) {
  for (const auto& [op, function] : functions()) {
    table[op] = {elementwise, always};
  }
}

}  // namespace sidelight::cuda
