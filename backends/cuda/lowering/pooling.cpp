#include "cuda/kernels/pooling.hpp"

#include "cuda/lowering/lowering.hpp"

namespace sidelight::cuda {
namespace {

PoolShape shape_of(const OpCall& call, const TensorType& input, const TensorType& output) {
  const auto integer = [&](const char* name) { return static_cast<int>(call.integer(name)); };
  return {as_feature_maps(input), as_feature_maps(output), integer("kernel"), integer("stride"),
          integer("padding")};
}

Kernel max_pool(Gpu& gpu, const OpCall& call) {
  const PoolShape shape = shape_of(call, call.inputs[0], call.outputs[0]);
  return at_width_for(shape.input.channels, [&]<int Width>() {
    return Kernel{[=, &gpu](const Arguments& arguments) {
      const Operands tensors{call, arguments};
      gpu.stream.launch_threads(
          MaxPool<Width>{shape, tensors.input(0), /*stores_places=*/false, tensors.output(0)},
          shape.output.elements() / Width);
    }};
  });
}

Kernel max_pool_grad(Gpu& gpu, const OpCall& call) {
  const PoolShape shape = shape_of(call, call.inputs[1], call.inputs[0]);
  // bf16 holds the whole numbers up to 256.
  const TensorType places_type{shape.kernel <= 16 ? DType::bf16 : DType::f32, call.inputs[0].shape};
  return at_width_for(shape.input.channels, [&]<int Width>() {
    const auto run = [=, &gpu](const Arguments& arguments) {
      const Operands tensors{call, arguments};
      const Floats places{arguments.workspace, places_type.dtype == DType::bf16};
      gpu.stream.launch_threads(MaxPool<Width>{shape, tensors.input(1), /*stores_places=*/true, places},
                                shape.output.elements() / Width);
      gpu.stream.launch_threads(MaxPoolGradient<Width>{shape, tensors.input(0), places, tensors.output(0)},
                                shape.input.elements() / Width);
    };
    return Kernel{run, places_type.bytes()};
  });
}

}  // namespace

void add_pooling(LoweringTable& table) {
  table["max_pool2d"] = {max_pool, always};
  table["max_pool2d_grad"] = {max_pool_grad, always};
}

}  // namespace sidelight::cuda
