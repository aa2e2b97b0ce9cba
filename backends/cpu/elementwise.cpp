// These are bound by memory, so the baseline instruction set serves.
#include "common/elementwise.hpp"

#include "cpu/kernels.hpp"
#include "cpu/strided_loop.hpp"

namespace sidelight::cpu {
namespace {

template <typename Formula>
Kernel map_with(const OpCall& call, Formula formula) {
  return {[split = Split(call.outputs[0].elements(), 1), formula](const Arguments& arguments) {
    split.run([&](Part part) {
      const Formula local = formula;
      const float* x = arguments.input(0);
      float* y = arguments.output(0);
#pragma omp simd
      for (int64_t at = part.begin; at < part.end; ++at) {
        y[at] = local(x[at]);
      }
    });
  }};
}

template <typename Formula>
Kernel unary(const OpCall& call) {
  return map_with(call, Formula{});
}

/// Along a run, each input either moves with the output or stands still.
template <typename Formula, int StepA, int StepB>
Kernel combine(const StridedLoop<3>& loop) {
  return {[loop](const Arguments& arguments) {
    loop.for_each_run([&](const std::array<int64_t, 3>& offsets, int64_t length) {
      const float* a = arguments.input(0) + offsets[0];
      const float* b = arguments.input(1) + offsets[1];
      float* y = arguments.output(0) + offsets[2];
#pragma omp simd
      for (int64_t at = 0; at < length; ++at) {
        y[at] = Formula{}(a[at * StepA], b[at * StepB]);
      }
    });
  }};
}

template <typename Formula>
Kernel binary(const OpCall& call) {
  const Shape& shape = call.outputs[0].shape;
  const StridedLoop<3> loop(shape, {broadcast_strides(call.inputs[0].shape, shape),
                                    broadcast_strides(call.inputs[1].shape, shape), strides_of(shape)});
  if (loop.steps()[0] == 0) {
    return combine<Formula, 0, 1>(loop);
  }
  return loop.steps()[1] == 0 ? combine<Formula, 1, 0>(loop) : combine<Formula, 1, 1>(loop);
}

float as_float(const OpCall& call, const char* attribute) {
  return static_cast<float>(call.number(attribute));
}

}  // namespace

void add_elementwise_kernels(KernelTable& kernels) {
  kernels["affine"] = [](const OpCall& call) {
    return map_with(call, common::Affine{as_float(call, "scale"), as_float(call, "shift")});
  };
  kernels["clamp"] = [](const OpCall& call) {
    return map_with(call, common::Clamp{as_float(call, "low"), as_float(call, "high")});
  };
  kernels["exp"] = unary<common::Exp>;
  kernels["log"] = unary<common::Log>;
  kernels["sqrt"] = unary<common::Sqrt>;
  kernels["square"] = unary<common::Square>;
  kernels["relu"] = unary<common::Relu>;
  kernels["add"] = binary<common::Add>;
  kernels["subtract"] = binary<common::Subtract>;
  kernels["multiply"] = binary<common::Multiply>;
  kernels["divide"] = binary<common::Divide>;
  kernels["equal"] = binary<common::Equal>;
  kernels["relu_grad"] = binary<common::ReluGrad>;
}

}  // namespace sidelight::cpu
