// These are bound by memory, so the baseline instruction set serves.
#include "common/elementwise.hpp"

#include "cpu/kernels.hpp"
#include "cpu/staging.hpp"
#include "cpu/strided_loop.hpp"

namespace sidelight::cpu {
namespace {

template <typename Formula>
Kernel map_with(const OpCall& call, Formula formula) {
  return {[call, split = Split(call.outputs[0].elements(), 1), formula](const Arguments& arguments) {
    split.run([&](Part part) {
      const Formula local = formula;
      Stage stage;
      Stage::for_each_stretch(part.begin, part.end, [&](int64_t first, int64_t count) {
        const float* x = stage.read(source(call, arguments, 0) + first, count);
        stage.write(target(call, arguments, 0) + first, count, [=](float* y) {
#pragma omp simd
          for (int64_t at = 0; at < count; ++at) {
            y[at] = local(x[at]);
          }
        });
      });
    });
  }};
}

template <typename Formula>
Kernel unary(const OpCall& call) {
  return map_with(call, Formula{});
}

/// Along a run, each input either moves with the output or stands still.
template <typename Formula, int StepA, int StepB>
void combine_run(Source from_a, Source from_b, int64_t length, Target to) {
  Stage stage_a;
  Stage stage_b;
  Stage::for_each_stretch(0, length, [&](int64_t first, int64_t count) {
    const float* a = stage_a.read(from_a + first * StepA, StepA == 0 ? 1 : count);
    const float* b = stage_b.read(from_b + first * StepB, StepB == 0 ? 1 : count);
    Stage& moving = StepA == 0 ? stage_b : stage_a;
    moving.write(to + first, count, [=](float* y) {
#pragma omp simd
      for (int64_t at = 0; at < count; ++at) {
        y[at] = Formula{}(a[at * StepA], b[at * StepB]);
      }
    });
  });
}

template <typename Formula, int StepA, int StepB>
Kernel combine(const OpCall& call, const StridedLoop<3>& loop) {
  return {[call, loop](const Arguments& arguments) {
    loop.for_each_run([&](const std::array<int64_t, 3>& offsets, int64_t length) {
      combine_run<Formula, StepA, StepB>(source(call, arguments, 0) + offsets[0],
                                         source(call, arguments, 1) + offsets[1], length,
                                         target(call, arguments, 0) + offsets[2]);
    });
  }};
}

template <typename Formula>
Kernel binary(const OpCall& call) {
  const Shape& shape = call.outputs[0].shape;
  const StridedLoop<3> loop(shape, {broadcast_strides(call.inputs[0].shape, shape),
                                    broadcast_strides(call.inputs[1].shape, shape), strides_of(shape)});
  if (loop.steps()[0] == 0) {
    return combine<Formula, 0, 1>(call, loop);
  }
  return loop.steps()[1] == 0 ? combine<Formula, 1, 0>(call, loop) : combine<Formula, 1, 1>(call, loop);
}

Kernel interpolate(const OpCall& call) {
  return {[split = Split(call.outputs[0].elements(), 1)](const Arguments& arguments) {
    split.run([&](Part part) {
      const float* from = arguments.input(0);
      const float* to = arguments.input(1);
      const float share = *arguments.input(2);
      float* y = arguments.output(0);
#pragma omp simd
      for (int64_t at = part.begin; at < part.end; ++at) {
        y[at] = from[at] + share * (to[at] - from[at]);
      }
    });
  }};
}

float as_float(const OpCall& call, const char* attribute) {
  return static_cast<float>(call.number(attribute));
}

}  // namespace

void add_elementwise_kernels(KernelTable& kernels, Bf16Rules& bf16) {
  kernels["affine"] = [](const OpCall& call) {
    return map_with(call, common::Affine{as_float(call, "scale"), as_float(call, "shift")});
  };
  kernels["clamp"] = [](const OpCall& call) {
    return map_with(call, common::Clamp{as_float(call, "low"), as_float(call, "high")});
  };
  bf16["affine"] = bf16["clamp"] = any_mixture;
  kernels["interpolate"] = interpolate;

  const auto add = [&](const char* op, Kernel (*prepare)(const OpCall&)) {
    kernels[op] = prepare;
    bf16[op] = any_mixture;
  };
#define SIDELIGHT_ADD_UNARY(op, Formula) add(#op, unary<common::Formula>);
#define SIDELIGHT_ADD_BINARY(op, Formula) add(#op, binary<common::Formula>);
  SIDELIGHT_UNARY_FORMULAS(SIDELIGHT_ADD_UNARY)
  SIDELIGHT_BINARY_FORMULAS(SIDELIGHT_ADD_BINARY)
}

}  // namespace sidelight::cpu
