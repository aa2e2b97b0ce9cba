#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <algorithm>

#include "support/computation.hpp"

namespace sidelight::testing {
namespace {

using Formula = std::function<Tensor(const Tensors&)>;

/// The plan on cpu must hold that op, and agree with the plain ops on reference.
void check_fused(const std::string& op, const std::vector<Shape>& shapes, const Formula& formula) {
  const auto trace = [&](Computation& computation) {
    Random random(0, op);
    computation.tracer.set_in_layer(true);
    Tensors inputs;
    for (const Shape& shape : shapes) {
      inputs.push_back(computation.random_input(shape, random));
    }
    // The factor keeps the fused op's result from being an output, which would have to be float32.
    computation.tracer.output("y", 2 * formula(inputs));
  };
  Computation reference(backend_named("reference"), DType::f64);
  trace(reference);
  const Numbers expected = reference.run({.fuse = false}).at("y").numbers();

  for (const int threads : {1, 3}) {
    Backend& backend = backend_named("cpu", threads);
    for (const DType dtype : {DType::f32, DType::bf16}) {
      if (!backend.computes_in(dtype)) {
        continue;
      }
      INFO(op << " of " << format_shape(shapes[0]) << " in " << name_of(dtype) << " on " << threads
              << " threads");
      Computation cpu(backend);
      trace(cpu);
      const Plan plan(cpu.tracer.graph(), backend, {.activations = dtype});
      CHECK(std::ranges::count(plan.graph().nodes, op, [](const Node& node) { return node.call.op; }) == 1);
      CHECK(largest_difference(cpu.run({.activations = dtype}).at("y").numbers(), expected) <=
            (dtype == DType::f32 ? 2e-5 : 0x1p-6) * largest_magnitude(expected));
    }
  }
}

TEST_CASE("each algorithm of a convolution finishes with a scaling, a residual and ReLU") {
  // The product, with one and with several blocks of the depth; Winograd's, with overhanging tiles; and
  // oneDNN's.
  const auto [x, weight] = GENERATE(table<Shape, Shape>({{{5, 9, 11, 32}, {80, 32, 1, 1}},
                                                         {{1, 7, 7, 1100}, {128, 1100, 1, 1}},
                                                         {{3, 15, 14, 16}, {32, 16, 3, 3}},
                                                         {{2, 6, 5, 3}, {7, 3, 3, 3}}}));
  const Shape channels{weight[0]};
  const auto scaled = [](const Tensors& in) {
    return conv2d(in[0], in[1], 1, in[1].size(2) / 2) * in[2] + in[3];
  };
  check_fused("conv2d_scale_shift", {x, weight, channels, channels}, scaled);
  check_fused("conv2d_scale_shift_relu", {x, weight, channels, channels},
              [&](const Tensors& in) { return relu(scaled(in)); });
  check_fused("conv2d_scale_shift_relu", {x, weight, channels, channels, {x[0], x[1], x[2], weight[0]}},
              [&](const Tensors& in) { return relu(scaled(in) + 10 * in[4]); });
}

TEST_CASE("a linear layer finishes with GELU, or with a factor and a residual") {
  // Our product with few and with many rows, and oneDNN's.
  const auto [tokens, outputs] = GENERATE(table<int64_t, int64_t>({{37, 80}, {301, 48}, {5, 7}}));
  const std::vector<Shape> shapes{{2, tokens, 70}, {outputs, 70}, {outputs}, {outputs}, {2, tokens, outputs}};
  const auto layer = [](const Tensors& in) { return linear(0.1 * in[0], in[1]) + in[2]; };
  check_fused("matmul_gelu", shapes, [&](const Tensors& in) { return gelu(layer(in)); });
  check_fused("matmul_scale_add", shapes, [&](const Tensors& in) { return in[4] + layer(in) * in[3]; });
}

TEST_CASE("a weight's gradient is added to an earlier one, whichever of its sides is longer") {
  const auto [inputs, outputs] = GENERATE(table<int64_t, int64_t>({{37, 80}, {80, 48}}));
  check_fused("matmul_add", {{801, outputs}, {801, inputs}, {outputs, inputs}},
              [](const Tensors& in) { return 30 * in[2] + matmul(transpose(in[0]), in[1]); });
}

TEST_CASE("the views' gradients of a large weight are one product") {
  check_fused("matmul", {{3, 1040}, {5, 1040}, {4, 1040}, {1024, 1040}}, [](const Tensors& in) {
    const auto loss_of = [&](const Tensor& x) { return sum(linear(x, in[3]) * slice(x, 1, 0, 1024)); };
    return grad(loss_of(in[0]) + loss_of(in[1]) + loss_of(in[2]), {in[3]})[0];
  });
}

}  // namespace
}  // namespace sidelight::testing
