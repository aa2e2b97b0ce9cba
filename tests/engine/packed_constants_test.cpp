#include <hwy/targets.h>
#include <catch2/catch_test_macros.hpp>

#include "runtime/forwarding_backend.hpp"
#include "runtime/load_backend.hpp"
#include "support/computation.hpp"

namespace sidelight::testing {
namespace {

/// The cpu backend. It counts how often a plan packs a constant, and how often a kernel must pack for itself.
class PackingCounter : public ForwardingBackend {
 public:
  PackingCounter() : ForwardingBackend(load_backend("cpu", {.threads = 2})) {}

  int by_plans = 0;
  int by_kernels = 0;

  Kernel prepare(const OpCall& call) override {
    Kernel kernel = ForwardingBackend::prepare(call);
    if (kernel.packing) {
      kernel.packing->run = [this, pack = kernel.packing->run](const Arguments& arguments, void* packed) {
        ++by_plans;
        pack(arguments, packed);
      };
      kernel.run = [this, run = kernel.run](const Arguments& arguments) {
        by_kernels += arguments.packed == nullptr ? 1 : 0;
        run(arguments);
      };
    }
    return kernel;
  }
};

/// Applies the state "weight" to two inputs of the same shape.
struct Layer {
  Layer(const Shape& x, const Shape& weight_shape, Tensor (*apply)(const Tensor&, const Tensor&))
      : type{DType::f32, weight_shape} {
    write_new_weight();
    const Tensor weight = computation.tracer.read_state("weight", type);
    const Tensor first = apply(computation.random_input(x, random), weight);
    computation.tracer.output("y", first - apply(computation.random_input(x, random), weight));
  }

  void write_new_weight() { computation.states.write("weight", random_tensor(type.shape, random)); }

  /// From a plan whose kernels pack for themselves.
  HostTensor expected() { return computation.run({.packing_limit = 0}).at("y"); }

  TensorType type;
  Random random{0, "layer"};
  PackingCounter backend;
  Computation computation{backend};
};

template <int stride>
Tensor convolve(const Tensor& x, const Tensor& weight) {
  return conv2d(x, weight, stride, weight.size(2) / 2);
}

void check_packed_once(Layer&& layer) {
  const std::unique_ptr<Executor> executor = layer.computation.executor();
  for (int run = 0; run < 3; ++run) {
    executor->run();
  }
  CHECK(layer.backend.by_plans == 1);
  CHECK(layer.backend.by_kernels == 0);
  CHECK((executor->output("y") == layer.expected()));
  CHECK(layer.backend.by_kernels > 0);
}

TEST_CASE("a convolution's frozen weight is packed once, and the result keeps its bits") {
  // Winograd's algorithm, the 1x1 product, and oneDNN on small and on large batches.
  check_packed_once({{4, 16, 16, 32}, {80, 32, 3, 3}, convolve<1>});
  check_packed_once({{4, 16, 16, 32}, {80, 32, 1, 1}, convolve<1>});
  check_packed_once({{2, 9, 8, 3}, {20, 3, 7, 7}, convolve<2>});
  check_packed_once({{3, 64, 64, 3}, {20, 3, 3, 3}, convolve<1>});
}

TEST_CASE("a product's frozen weight is packed once, and the result keeps its bits") {
  const int64_t targets = hwy::SupportedTargets();
  // These sizes take several blocks and panels.
  for (const int64_t allowed : {targets, int64_t{HWY_STATIC_TARGET}}) {
    hwy::SetSupportedTargetsForTest(allowed);
    check_packed_once({{325, 650}, {448, 650}, sl::linear});
    check_packed_once({{325, 650}, {650, 448}, sl::matmul});
    hwy::SetSupportedTargetsForTest(0);
  }
}

TEST_CASE("a packed weight follows its state, whoever changes it") {
  Layer layer({2, 9, 8, 3}, {20, 3, 3, 3}, convolve<1>);
  const std::unique_ptr<Executor> executor = layer.computation.executor();
  Tracer training(DType::f32);
  training.write_state("weight", layer.type, training.read_state("weight", layer.type) + 1);
  Executor step(Plan(training.graph(), layer.backend), layer.computation.states);
  const std::vector<std::function<void()>> changes{[&] { layer.write_new_weight(); }, [&] { step.run(); },
                                                   [&] { step.run_checked(); }};
  executor->run();
  for (const auto& change : changes) {
    for (const auto run : {&Executor::run, &Executor::run_checked}) {
      const HostTensor before = executor->output("y");
      layer.backend.by_plans = 0;
      change();
      (*executor.*run)();
      (*executor.*run)();
      CHECK(layer.backend.by_plans == 1);
      CHECK((executor->output("y") != before));
      CHECK((executor->output("y") == layer.expected()));
    }
  }
}

TEST_CASE("what follows from states alone is computed and packed once, and again when they change") {
  Layer layer({60, 40}, {32, 40},
              [](const Tensor& x, const Tensor& weight) { return linear(x, exp(weight)); });
  const std::unique_ptr<Executor> executor = layer.computation.executor();
  for (const Node* node : executor->launched_nodes()) {
    CHECK(node->call.op != "exp");
  }
  for (int change = 0; change < 2; ++change) {
    layer.backend.by_plans = 0;
    layer.write_new_weight();
    executor->run();
    executor->run();
    CHECK(layer.backend.by_plans > 0);
    CHECK(layer.backend.by_plans <= 2);
    CHECK((executor->output("y") == layer.computation.run({.fuse = false, .packing_limit = 0}).at("y")));
  }
}

TEST_CASE("a plan packs no weight that it writes, and none that its memory limit has no room for") {
  Layer layer({2, 9, 8, 3}, {20, 3, 3, 3}, convolve<1>);
  Tracer& tracer = layer.computation.tracer;
  const Plan roomy(tracer.graph(), layer.backend);
  CHECK(roomy.packed_bytes() >= layer.type.bytes());
  const Plan tight(tracer.graph(), layer.backend, {.memory_limit = roomy.total_bytes() - 1});
  CHECK(tight.total_bytes() == roomy.total_bytes() - roomy.packed_bytes());

  tracer.write_state("weight", layer.type, tracer.read_state("weight", layer.type) + 1);
  CHECK(Plan(tracer.graph(), layer.backend).constants().empty());
}

}  // namespace
}  // namespace sidelight::testing
