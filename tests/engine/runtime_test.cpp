#include <catch2/catch_test_macros.hpp>

#include "runtime/load_backend.hpp"
#include "support/computation.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

const TensorType pair{DType::f32, {2}};

TEST_CASE("nodes that no result needs are pruned") {
  Computation computation(backend_named("cpu"));
  const Tensor x = computation.input("x", {pair, {1, 2}});
  log(exp(x));
  computation.tracer.output("y", square(x));
  const Plan plan(computation.tracer.graph(), computation.backend);
  REQUIRE(plan.graph().nodes.size() == 1);
  CHECK(plan.graph().nodes[0].call.op == "square");
}

TEST_CASE("batch norm, a residual and ReLU are one op each way, where the backend has it") {
  const auto planned = [](const char* backend) {
    Tracer tracer(DType::f32);
    const Tensors inputs{tracer.input("x", Shape{4, 3}), tracer.input("weight", Shape{3}),
                         tracer.input("bias", Shape{3}), tracer.input("residual", Shape{4, 3})};
    const Tensor y = relu(batch_norm(inputs[0], inputs[1], inputs[2]).output + inputs[3]);
    for (const Tensor& gradient : grad(sum(y), inputs)) {
      tracer.output(std::to_string(tracer.value_of(gradient)), gradient);
    }
    return Plan(tracer.graph(), backend_named(backend)).graph();
  };
  const Graph cpu = planned("cpu");
  CHECK(count_nodes(cpu, "batch_norm_relu") == 1);
  CHECK(count_nodes(cpu, "batch_norm_relu_grad") == 1);
  CHECK(count_nodes(cpu, "add") + count_nodes(cpu, "relu") + count_nodes(cpu, "relu_grad") == 0);
  CHECK(count_nodes(planned("reference"), "batch_norm") == 1);
}

TEST_CASE("a chain of ops needs memory for two values, not for all") {
  constexpr size_t bytes = size_t{64} * 64 * sizeof(float);
  Tracer tracer(DType::f32);
  Tensor x = tracer.input("x", Shape{64, 64});
  for (int link = 0; link < 10; ++link) {
    x = exp(transpose(x));
  }
  tracer.output("y", x);
  const auto arena = [&](bool reuse) {
    return Plan(tracer.graph(), backend_named("cpu"), {.reuse_memory = reuse}).memory().arena_bytes;
  };
  // The input keeps its own.
  CHECK(arena(true) == 3 * bytes);
  CHECK(arena(false) == 21 * bytes);
}

TEST_CASE("states are read and written in trace order") {
  for (const bool reuse : {false, true}) {
    Computation computation(backend_named("cpu"));
    Tracer& tracer = computation.tracer;
    computation.states.write("a", {pair, {1, 2}});
    computation.states.write("b", {pair, {10, 20}});
    computation.states.write("count", {pair, {0, 0}});

    const Tensor a = tracer.read_state("a", pair);
    tracer.write_state("a", pair, tracer.read_state("b", pair));
    tracer.write_state("b", pair, a);
    const Tensor old_count = tracer.read_state("count", pair);
    tracer.write_state("count", pair, old_count + 1);
    tracer.write_state("count", pair, tracer.read_state("count", pair) * 2);
    tracer.output("old", old_count);
    tracer.output("from old", old_count + 100);
    tracer.output("new", tracer.read_state("count", pair));

    const std::unique_ptr<Executor> executor = computation.executor({.reuse_memory = reuse});
    executor->run();
    CHECK(computation.states.read("a").numbers() == Numbers{10, 20});
    CHECK(computation.states.read("b").numbers() == Numbers{1, 2});
    executor->run();
    CHECK(computation.states.read("a").numbers() == Numbers{1, 2});
    CHECK(executor->output("old").numbers() == Numbers{2, 2});
    CHECK(executor->output("from old").numbers() == Numbers{102, 102});
    CHECK(executor->output("new").numbers() == Numbers{6, 6});
    CHECK(computation.states.read("count").numbers() == Numbers{6, 6});
  }
}

TEST_CASE("a state is updated in its own memory when nothing else needs the old value") {
  Tracer tracer(DType::f32);
  tracer.write_state("a", pair, tracer.read_state("a", pair) * 2);
  CHECK(Plan(tracer.graph(), backend_named("cpu")).memory().arena_bytes == 0);
}

TEST_CASE("a state keeps its shape") {
  Tracer tracer(DType::f32);
  CHECK_THAT(error_of([&] { tracer.write_state("centre", pair, tracer.input("x", Shape{3})); }),
             says("'centre' is f32 [2], so it cannot take f32 [3]"));
}

TEST_CASE("a checked run names the first op that gives a non-finite value, and its module") {
  Computation computation(backend_named("cpu"));
  const Tensor x = computation.input("x", {pair, {1, -1}});
  computation.tracer.set_path("encoder.layer1");
  const Tensor bad = log(x * 2);
  computation.tracer.set_path("projector");
  computation.tracer.output("y", exp(bad));
  CHECK_THAT(error_of<Diverged>([&] { computation.executor()->run_checked(); }),
             says("the op log in encoder.layer1"));
}

TEST_CASE("a backend that is not installed is refused by name") {
  CHECK_THAT(error_of([] { load_backend("abacus", {}); }), says("no abacus backend"));
}

}  // namespace
}  // namespace sidelight::testing
