// The passes that plan a convolutional network's step, and the kernels around its convolutions.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <cmath>

#include "runtime/memory_plan.hpp"
#include "runtime/node_order.hpp"
#include "runtime/recompute.hpp"
#include "runtime/repetition.hpp"
#include "support/computation.hpp"

namespace sidelight::testing {
namespace {

/// Traces inside a layer, where a plan may use bf16, and outputs the gradient of every weight.
class Network {
 public:
  explicit Network(Computation& computation) : on_(computation) { on_.tracer.set_in_layer(true); }

  Tensor images(const Shape& shape) { return on_.random_input(shape, random_); }

  /// The same name gives the same weight.
  Tensor weight(const std::string& name, const Shape& shape) {
    if (!weights_.contains(name)) {
      Numbers numbers = random_tensor(shape, random_).numbers();
      const int64_t fan_in = element_count(shape) / shape[0];
      for (double& number : numbers) {
        number = static_cast<float>(number / std::sqrt(fan_in));
      }
      weights_[name] = on_.input(name, {{DType::f32, shape}, numbers});
    }
    return weights_[name];
  }

  Tensor normalized_conv(const std::string& name, const Tensor& x, int64_t channels, int64_t kernel,
                         int64_t stride = 1) {
    const Tensor map = conv2d(x, weight(name, {channels, x.size(3), kernel, kernel}), stride, kernel / 2);
    const Tensor scale = weight(name + " scale", {channels});
    return batch_norm(map, scale, weight(name + " shift", {channels})).output;
  }

  Tensor resnet(const Tensor& views) {
    Tensor x = max_pool2d(relu(normalized_conv("stem", views, 16, 3)), 3, 2, 1);
    for (const std::string block : {"a", "b", "c", "d"}) {
      const int64_t stride = block == "c" ? 2 : 1;
      const int64_t channels = x.size(3) * stride;
      const Tensor inner = relu(normalized_conv(block + "1", x, channels, 3, stride));
      const Tensor outer = normalized_conv(block + "2", inner, channels, 3);
      x = relu(outer + (stride == 1 ? x : normalized_conv("shortcut", x, channels, 1, stride)));
    }
    return x;
  }

  Tensor transformer_mlps(Tensor x) {
    for (const std::string block : {"a", "b", "c", "d"}) {
      const Tensor scale = weight(block + " scale", {32});
      const Tensor normal = layer_norm(x, scale, weight(block + " shift", {32}));
      const Tensor hidden = gelu(linear(normal, weight(block + "1", {128, 32})));
      x = x + linear(hidden, weight(block + "2", {32, 128}));
    }
    return x;
  }

  void differentiate(const Tensors& results) {
    Tensor loss = mean(square(results[0]));
    for (size_t index = 1; index < results.size(); ++index) {
      loss = loss + mean(square(results[index]));
    }
    Tensors weights;
    for (const auto& [name, value] : weights_) {
      weights.push_back(value);
    }
    const Tensors gradients = grad(loss, weights);
    size_t index = 0;
    for (const auto& [name, value] : weights_) {
      on_.tracer.output("gradient of " + name, gradients[index++]);
    }
  }

 private:
  Computation& on_;
  Random random_{1, "network"};
  std::map<std::string, Tensor> weights_;
};

size_t arena_without_workspaces(const Graph& graph) {
  return plan_memory(graph, std::vector<size_t>(graph.nodes.size()), true).arena_bytes;
}

TEST_CASE("recomputing activations changes no bit, and lowers the peak") {
  const std::string backend = GENERATE("cpu", "reference");
  const DType activations = GENERATE(DType::f32, DType::bf16);
  const bool is_resnet = GENERATE(true, false);
  INFO(backend << ", " << name_of(activations) << (is_resnet ? ", ResNet" : ", transformer"));
  Computation computation(backend_named(backend));
  if (!computation.backend.computes_in(activations)) {
    SKIP("this processor has no bf16");
  }
  Network network(computation);
  network.differentiate({is_resnet ? network.resnet(network.images({16, 16, 16, 3}))
                                   : network.transformer_mlps(network.images({8, 64, 32}))});

  const PlanOptions storing{.reuse_memory = false, .activations = activations};
  CHECK((computation.run({.activations = activations}) == computation.run(storing)));

  Graph graph = Plan(computation.tracer.graph(), computation.backend, storing).graph();
  const size_t before = arena_without_workspaces(graph);
  mask_gradients_from_x(graph, computation.backend);
  recompute_cheap_activations(graph, computation.backend);
  CHECK(arena_without_workspaces(graph) < before * 9 / 10);
  if (backend == "cpu" && is_resnet) {
    CHECK(count_nodes(graph, "batch_norm_relu") == 9);
    CHECK(count_nodes(graph, "batch_norm_relu_grad_from_x") == 5);
    CHECK(count_nodes(graph, "batch_norm_apply_relu") >= 7);
  }
}

TEST_CASE("a graph without a backward pass recomputes nothing") {
  Computation computation(backend_named("cpu"));
  Network network(computation);
  computation.tracer.output("map", network.resnet(network.images({4, 8, 8, 3})));
  const Graph stored = Plan(computation.tracer.graph(), computation.backend, {.reuse_memory = false}).graph();
  Graph graph = stored;
  recompute_cheap_activations(graph, computation.backend);
  CHECK((graph == stored));
}

TEST_CASE("a large value that is made from small ones waits for its reader") {
  Tracer tracer(DType::f32);
  const Tensor column = tracer.input("column", Shape{64, 1});
  const Tensor row = tracer.input("row", Shape{1, 64});
  const Tensor early = reshape(matmul(column, row), {-1});
  const Tensor total = sum(matmul(exp(column), row));
  tracer.output("y", total + sum(early));

  constexpr size_t bytes = size_t{64} * 64 * sizeof(float);
  Graph graph = tracer.graph();
  CHECK(arena_without_workspaces(graph) > 2 * bytes);
  defer_growing_nodes(graph);
  CHECK(arena_without_workspaces(graph) < 2 * bytes);
}

void check_close(const NamedTensors& got, const NamedTensors& expected) {
  for (const auto& [name, want] : expected) {
    INFO(name);
    CHECK(largest_difference(got.at(name).numbers(), want.numbers()) <=
          5e-5 * largest_magnitude(want.numbers()));
  }
}

/// Runs one graph on cpu and on reference, and returns cpu's plan of it.
template <typename Trace>
Graph check_against_reference(const Trace& trace) {
  Computation computation(backend_named("cpu"));
  Computation oracle(backend_named("reference"), DType::f64);
  for (Computation* on : {&computation, &oracle}) {
    Network network(*on);
    network.differentiate(trace(network));
  }
  check_close(computation.run(), oracle.run());
  return Plan(computation.tracer.graph(), computation.backend).graph();
}

TEST_CASE("batches of one shape that share a weight share an op, and keep their own statistics") {
  const Graph graph = check_against_reference([](Network& network) {
    Tensors results;
    for (const int64_t side : {4, 4, 4, 6, 6}) {
      const Tensor inner = network.normalized_conv("first", network.images({24, side, side, 3}), 16, 3);
      results.push_back(gelu(network.normalized_conv("second", gelu(inner), 32, 3, 2)));
    }
    return results;
  });
  CHECK(count_nodes(graph, "conv2d_each") == 4);
  CHECK(count_nodes(graph, "conv2d_grad_input_each") == 2);
  CHECK(count_nodes(graph, "conv2d_grad_weight_sum") >= 2);
  CHECK(count_nodes(graph, "conv2d") + count_nodes(graph, "conv2d_grad_input") == 0);
}

TEST_CASE("merged convolutions never write over their inputs") {
  Computation computation(backend_named("cpu"));
  Network network(computation);
  const Tensor first = network.resnet(network.images({2, 8, 8, 3}));
  network.differentiate({first, network.resnet(network.images({2, 8, 8, 3}))});
  CHECK((computation.run() == computation.run({.reuse_memory = false})));
}

TEST_CASE("a convolution that is applied to its own result stays two ops") {
  const Graph graph = check_against_reference([](Network& network) {
    const Tensor weight = network.weight("tied", {8, 8, 3, 3});
    return Tensors{conv2d(gelu(conv2d(network.images({2, 5, 5, 8}), weight, 1, 1)), weight, 1, 1)};
  });
  CHECK(count_nodes(graph, "conv2d") == 2);
}

std::vector<HostTensor> run_call(Backend& backend, const OpCall& call,
                                 const std::vector<HostTensor>& inputs) {
  const Kernel kernel = backend.prepare(call);
  const DeviceMemory workspace = backend.allocate(kernel.workspace_bytes);
  std::vector<HostTensor> outputs(call.outputs.begin(), call.outputs.end());
  Arguments arguments{.workspace = workspace.get()};
  for (const HostTensor& input : inputs) {
    arguments.inputs.push_back(input.data());
  }
  for (HostTensor& output : outputs) {
    arguments.outputs.push_back(output.data());
  }
  backend.record({{&kernel, arguments}})();
  return outputs;
}

/// The calls of batch norm and pooling, in float32, with maps of this many channels.
std::vector<OpCall> calls_on_maps(int64_t channels) {
  const TensorType map{DType::f32, {3, 9, 7, channels}};
  const TensorType pooled{DType::f32, {3, 5, 4, channels}};
  const TensorType row{DType::f32, {channels}};
  const Attributes norm{{"epsilon", 0.1}};
  const Attributes pooling{{"kernel", 3}, {"stride", 2}, {"padding", 1}};
  return {{"batch_norm", norm, {map, row, row}, {map, row, row}},
          {"batch_norm_relu", norm, {map, row, row, map}, {map, row, row}},
          {"batch_norm_apply_relu", norm, {map, row, row, row, row, map}, {map}},
          {"batch_norm_grad", norm, {map, map, row, row, row}, {map, row, row}},
          {"batch_norm_relu_grad", norm, {map, map, row, row, row, map}, {map, row, row, map}},
          {"batch_norm_relu_grad", norm, {map, map, row, row, row, map, map}, {map, row, row}},
          {"batch_norm_relu_grad_from_x", norm, {map, map, row, row, row, row, map}, {map, row, row}},
          {"scale_shift_relu", {}, {map, row, row, map}, {map}},
          {"max_pool2d", pooling, {map}, {pooled}},
          {"max_pool2d_grad", pooling, {pooled, map}, {map}}};
}

/// Each bit of `mixture` says whether one of the maps is bf16.
OpCall with_mixture(OpCall call, unsigned mixture) {
  for (auto* types : {&call.inputs, &call.outputs}) {
    for (TensorType& type : *types) {
      if (type.rank() == 4) {
        type.dtype = (mixture & 1) != 0 ? DType::bf16 : DType::f32;
        mixture >>= 1;
      }
    }
  }
  return call;
}

TEST_CASE("batch norm and pooling in any mixture with bf16 give the float32 result, rounded once") {
  Backend& cpu = backend_named("cpu");
  Backend& reference = backend_named("reference");
  Random random(2, "maps");
  for (const OpCall& call : calls_on_maps(GENERATE(5, 48))) {
    std::vector<HostTensor> inputs;
    for (const TensorType& type : call.inputs) {
      Numbers numbers = random_tensor(type.shape, random).converted_to(DType::bf16).numbers();
      for (double& number : numbers) {
        // One of the rows is a variance.
        number = type.rank() == 1 ? std::abs(number) : number;
      }
      inputs.emplace_back(type, numbers);
    }
    const std::vector<HostTensor> unrounded = run_call(cpu, call, inputs);

    for (const unsigned mixture : {0b11111U, 0b11110U, 0b01010U, 0b10101U}) {
      INFO(call.op << ", mixture " << mixture);
      const OpCall mixed = with_mixture(call, mixture);
      REQUIRE(cpu.takes_bf16(mixed));
      std::vector<HostTensor> typed;
      typed.reserve(inputs.size());
      for (size_t input = 0; input < inputs.size(); ++input) {
        typed.push_back(inputs[input].converted_to(mixed.inputs[input].dtype));
      }
      const std::vector<HostTensor> got = run_call(cpu, mixed, typed);
      for (size_t output = 0; output < got.size(); ++output) {
        CHECK((got[output] == unrounded[output].converted_to(mixed.outputs[output].dtype)));
      }
      if (reference.has_kernel(call.op)) {
        // Two roundings of nearly equal numbers differ by at most one step of bf16.
        const Numbers want = run_call(reference, mixed, typed)[0].numbers();
        CHECK(largest_difference(got[0].numbers(), want) <= largest_magnitude(want) / 128);
      }
    }
  }
}

}  // namespace
}  // namespace sidelight::testing
