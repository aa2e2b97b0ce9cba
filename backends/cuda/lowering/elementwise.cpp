#include "cuda/lowering/mapping.hpp"

namespace sidelight::cuda {
namespace {

const std::map<std::string, Function>& functions() {
  static const std::map<std::string, Function> by_op{
      {"add", Function::add},          {"affine", Function::affine},
      {"broadcast", Function::copy},   {"cast", Function::copy},
      {"clamp", Function::clamp},      {"divide", Function::divide},
      {"equal", Function::equal},      {"exp", Function::exp},
      {"gelu", Function::gelu},        {"gelu_grad", Function::gelu_grad},
      {"log", Function::log},          {"multiply", Function::multiply},
      {"relu", Function::relu},        {"relu_grad", Function::relu_grad},
      {"sqrt", Function::sqrt},        {"square", Function::square},
      {"subtract", Function::subtract}};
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
