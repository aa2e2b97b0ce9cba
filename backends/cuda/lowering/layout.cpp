#include "cuda/lowering/mapping.hpp"
#include "cuda/nvidia/device.hpp"

namespace sidelight::cuda {
namespace {

Kernel constant(Gpu& gpu, const OpCall& call) {
  const Numbers& values = call.numbers("values");
  if (values.size() == 1) {
    return as_kernel(gpu, Mapping::fill(call.outputs[0], static_cast<float>(values[0])));
  }
  const std::vector<float> floats(values.begin(), values.end());
  const size_t bytes = call.outputs[0].bytes();
  const std::shared_ptr<std::byte> kept = allocate_on_gpu(bytes);
  gpu.stream.upload(kept.get(), floats.data(), bytes);
  return {[&gpu, kept, bytes](const Arguments& arguments) {
    gpu.stream.copy(arguments.outputs[0], kept.get(), bytes);
  }};
}

Kernel copy(Gpu& gpu, const OpCall& call) {
  return {[&gpu, bytes = call.inputs[0].bytes()](const Arguments& arguments) {
    gpu.stream.copy(arguments.outputs[0], arguments.inputs[0], bytes);
  }};
}

Kernel permute(Gpu& gpu, const OpCall& call) {
  return as_kernel(gpu, Mapping::copy(call.outputs[0].shape, dense_view(call.outputs[0]),
                                      permuted(dense_view(call.inputs[0]), call.integers("order"))));
}

View range_of(const TensorType& whole, int64_t axis, int64_t start, int64_t step) {
  View view = dense_view(whole);
  view.start = start * view.strides[axis];
  view.strides[axis] *= step;
  return view;
}

View range_of(const TensorType& whole, const OpCall& call) {
  return range_of(whole, call.integer("axis"), call.integer("start"), call.integer("step"));
}

Kernel slice(Gpu& gpu, const OpCall& call) {
  return as_kernel(
      gpu, Mapping::copy(call.outputs[0].shape, dense_view(call.outputs[0]), range_of(call.inputs[0], call)));
}

Kernel unslice(Gpu& gpu, const OpCall& call) {
  const Mapping clear = Mapping::fill(call.outputs[0], 0);
  const Mapping place =
      Mapping::copy(call.inputs[0].shape, range_of(call.outputs[0], call), dense_view(call.inputs[0]));
  return {[&gpu, clear, place](const Arguments& arguments) {
    clear(gpu.stream, arguments.outputs[0]);
    place(gpu.stream, arguments.outputs[0], arguments.inputs[0]);
  }};
}

Kernel concat(Gpu& gpu, const OpCall& call) {
  const int64_t axis = call.integer("axis");
  std::vector<Mapping> parts;
  int64_t start = 0;
  for (const TensorType& part : call.inputs) {
    parts.push_back(Mapping::copy(part.shape, range_of(call.outputs[0], axis, start, 1), dense_view(part)));
    start += part.shape[axis];
  }
  return {[&gpu, parts](const Arguments& arguments) {
    for (size_t index = 0; index < parts.size(); ++index) {
      parts[index](gpu.stream, arguments.outputs[0], arguments.inputs[index]);
    }
  }};
}

}  // namespace

void add_layout(LoweringTable& table) {
  table["constant"] = {constant};
  table["copy"] = {copy};
  table["permute"] = {permute, always};
  table["slice"] = {slice, always};
  table["unslice"] = {unslice, always};
  table["concat"] = {concat, always};
}

}  // namespace sidelight::cuda
