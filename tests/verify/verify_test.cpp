#include <fmt/format.h>
#include <unistd.h>
#include <catch2/catch_test_macros.hpp>

#include <cmath>
#include <csignal>
#include <cstring>

#include "api/detail/session.hpp"
#include "base/shared_library.hpp"
#include "eval/features.hpp"
#include "faulty_backend.hpp"
#include "program.hpp"
#include "runtime/call_cost.hpp"
#include "runtime/precision.hpp"
#include "runtime/switches.hpp"
#include "support/errors.hpp"
#include "verify/benchmark.hpp"
#include "verify/call_check.hpp"
#include "verify/calls.hpp"
#include "verify/checks.hpp"
#include "verify/child_process.hpp"
#include "verify/first_run.hpp"
#include "verify/op_cases.hpp"
#include "verify/oracle.hpp"
#include "verify/synthetic_batches.hpp"

namespace sidelight::testing {
namespace {

fs::path tiny_manifest(const std::string& method) {
  return library_folder() / "checks" / (method + ".toml");
}

/// As a kernel would whose last block does not run.
void drop_last_row(const OpCall& call, const Arguments& arguments, const Kernel& right) {
  right.run(arguments);
  const TensorType& output = call.outputs[0];
  const size_t row = output.shape.back() * size_of(output.dtype);
  std::memset(arguments.output<std::byte>(0) + output.bytes() - row, 0, row);
}

/// As a graph would that took the rate by value when it was captured, in its second run.
FaultyBackend::Fault freeze_rate() {
  return [rate = 0.0F, runs = 0](const OpCall&, const Arguments& arguments, const Kernel& right) mutable {
    rate = ++runs <= 2 ? *arguments.input(0) : rate;
    Arguments frozen = arguments;
    frozen.inputs[0] = &rate;
    right.run(frozen);
  };
}

Finding run_check(const std::string& name, Backend& backend) {
  const std::vector<Check> checks = name.starts_with("step") ? step_checks() : op_checks();
  const auto check = std::ranges::find(checks, name, &Check::name);
  REQUIRE(check != checks.end());
  return check->run(backend);
}

Graph graph_of(const OpCase& op_case) {
  Tracer tracer(DType::f32);
  tracer.set_in_layer(true);
  trace_case(op_case, tracer);
  return tracer.graph();
}

std::vector<OpCase> all_op_cases() {
  std::vector<OpCase> cases = small_op_cases();
  for (const std::vector<OpCase>& more : {large_op_cases(), gpu_op_cases()}) {
    cases.insert(cases.end(), more.begin(), more.end());
  }
  return cases;
}

std::vector<DType> precisions_of(const Backend& backend) {
  return backend.computes_in(DType::bf16) ? std::vector{DType::f32, DType::bf16} : std::vector{DType::f32};
}

TEST_CASE("an error is relative to the largest expected number, and NaN must be where it is expected") {
  const auto error = [](const Numbers& got, const Numbers& want, DType dtype = DType::f32) {
    return relative_error({{dtype, {2}}, got}, {{dtype, {2}}, want});
  };
  CHECK(error({1.5, -4}, {1, -4}) == 0.125);
  CHECK(error({NAN, 3}, {NAN, 4}) == 0.25);
  CHECK(error({HUGE_VAL, 0}, {HUGE_VAL, 0}) == 0);
  for (const double wrong : {error({NAN, 4}, {1, 4}), error({1, 4}, {NAN, 4}), error({HUGE_VAL, 4}, {1, 4}),
                             error({1, 0}, {0, 0}), error({99999, 1}, {100000, 1}, DType::i64)}) {
    CHECK(wrong == HUGE_VAL);
  }
}

TEST_CASE("gpu-check leaves out no op and no plugin") {
  FaultyBackend backend;
  for (const OpCase& op_case : all_op_cases()) {
    const Plan plan(graph_of(op_case), backend);
  }
  CHECK(run_check("update lars, f32", backend).passes());
  CHECK(run_check("update adamw, f32", backend).passes());
  for (const auto& [op, definition] : op_table()) {
    INFO(op);
    // Only plans in bf16 have casts.
    const bool is_fused = definition.unfused != nullptr && op != "cast" && backend.has_kernel(op);
    const bool has_kernel = is_fused || (definition.is_traced() && !definition.is_view);
    CHECK(backend.prepared_ops.contains(op) == has_kernel);
  }

  std::string manifests;
  for (const auto& entry : fs::recursive_directory_iterator(library_folder() / "checks")) {
    manifests += entry.is_regular_file() ? read_file(entry.path()) : "";
  }
  for (const auto& entry : fs::directory_iterator(library_folder() / "plugins")) {
    const std::string plugin = entry.path().stem();
    CHECK_THAT(manifests, says("plugin = \"" + plugin + "\"") || says("[regularizer." + plugin + "]"));
  }
}

TEST_CASE("each fusion's switch takes it out of the plans") {
  const auto calls_without = [](const std::string& name) {
    const ScopedVariable off(switches_variable, name);
    std::vector<OpCall> calls;
    for (const char* method : {"barlow_twins", "byol", "dino", "mae"}) {
      const Experiment experiment(load_manifest(tiny_manifest(method)));
      const StepPlan step = plan_step(experiment, {backend_named("cpu"), DType::f32, 1});
      std::ranges::transform(step.plan.graph().nodes, std::back_inserter(calls), &Node::call);
    }
    const Experiment wide(load_manifest(tiny_manifest("barlow_twins"), {"method.projector=[1024, 1024]"}));
    std::ranges::transform(plan_step(wide, {backend_named("cpu"), DType::f32, 1}).plan.graph().nodes,
                           std::back_inserter(calls), &Node::call);
    for (const Manifest& manifest : {load_manifest(tiny_manifest("byol")),
                                     load_manifest(tiny_manifest("mae"), {"encoder.layer_scale=0.1"})}) {
      std::ranges::transform(
          plan_features(Experiment(manifest), {backend_named("cpu"), DType::f32, 1}).graph().nodes,
          std::back_inserter(calls), &Node::call);
    }
    return calls;
  };
  const std::vector<OpCall> usual = calls_without("");
  for (const std::string& name : fusion_switches()) {
    INFO(name);
    const std::vector<OpCall> calls = calls_without(name);
    // Only a GPU has tensor lists.
    CHECK((calls != usual) == (name != "tensor_lists"));
    CHECK(std::ranges::count(calls, name, &OpCall::op) == 0);
  }
}

TEST_CASE("gpu-check passes on cpu") {
  CHECK_THAT(succeed({"gpu-check", "--device", "cpu"}), says("step mae, f32") && says("checks passed"));
}

TEST_CASE("gpu-check takes a filter") {
  const std::string output = succeed({"gpu-check", "update adamw", "--device", "cpu"});
  CHECK_THAT(output, says("update adamw, f32") && says("All 1 checks passed"));
  CHECK_THAT(refuse({"gpu-check", "no such op", "--device", "cpu"}), says("has 'no such op' in its name"));
}

TEST_CASE("the checks of ops and of steps catch a wrong kernel, and say where") {
  FaultyBackend backend("conv2d_grad_input", drop_last_row);
  const Finding in_op = run_check("op gpu conv2d, strided, f32", backend);
  CHECK(!in_op.passes());
  CHECK(in_op.place == "the gradient of input 0");
  for (const DType precision : precisions_of(backend)) {
    INFO(name_of(precision));
    CHECK(!run_check(fmt::format("op gpu residual blocks, 16 channels, {}", name_of(precision)), backend)
               .passes());
    CHECK(!run_check(fmt::format("step simclr, {}", name_of(precision)), backend).passes());
  }
}

TEST_CASE("the checks of updates and of steps catch a frozen learning rate") {
  for (const auto& [op, check] : {std::pair{"momentum_update", "update sgd, f32"},
                                  {"adam_update", "update adamw, f32"},
                                  {"momentum_update", "step simclr, f32"},
                                  {"adam_update", "step mae, f32"}}) {
    INFO(check);
    FaultyBackend backend(op, freeze_rate());
    CHECK(!run_check(check, backend).passes());
  }
}

TEST_CASE("a child's crash, hang or error is reported, and its result otherwise") {
  const auto failure_of = [](const std::function<std::string()>& work) {
    return error_of<Error>([&] { ChildProcess(work, 1).result(); });
  };
  CHECK(ChildProcess([] { return std::string(100000, 'x'); }, 60).result() == std::string(100000, 'x'));
  CHECK_THAT(failure_of([] { return std::to_string(std::raise(SIGKILL)); }), says("crashed"));
  CHECK_THAT(failure_of([] { return std::to_string(sleep(60)); }), says("stopped after 1 seconds"));
  CHECK_THAT(failure_of([]() -> std::string { _exit(0); }), says("ended early"));
  CHECK(failure_of([]() -> std::string { throw Error("a fault"); }) == "a fault");
  CHECK(error_of([] { ChildProcess([]() -> std::string { throw InputError("no GPU"); }, 60).result(); }) ==
        "no GPU");
}

TEST_CASE("every call passes at its real shapes, from one period") {
  Backend& cpu = backend_named("cpu");
  const auto check_all = [](const Plan& plan) {
    for (const size_t node : distinct_nodes(plan)) {
      const Finding finding = check_node(plan, node);
      INFO(finding.place);
      const OpCall& call = plan.graph().nodes[node].call;
      const bool is_long_sum = call.op == "conv2d_grad_weight" && call.inputs[0].shape[0] > 65535;
      CHECK(finding.error <= (has_bf16(call) ? bf16_bound : is_long_sum ? long_sum_bound : 1e-4));
    }
  };
  for (const DType precision : precisions_of(cpu)) {
    for (const OpCase& op_case : all_op_cases()) {
      check_all(Plan(graph_of(op_case), cpu, {.activations = precision}));
    }
    for (const auto& [method, rows] :
         {std::pair{"byol", 2}, {"byol", 23}, {"corinfomax", 22}, {"dino", 22}, {"splicer", 22}}) {
      const Experiment experiment(
          load_manifest(tiny_manifest(method), {fmt::format("train.batch_size={}", rows)}));
      check_all(plan_step(experiment, {cpu, DType::f32, 1, precision}, /*resident_images=*/100).plan);
    }
  }
}

Plan large_convolution(Backend& backend) {
  Tracer tracer(DType::f32);
  tracer.set_path("encoder.stem");
  const Tensor x = tracer.input("x", Shape{32, 40, 36, 8});
  tracer.output("y", conv2d(x, tracer.input("weight", Shape{24, 8, 3, 3}), 1, 1));
  return {tracer.graph(), backend};
}

TEST_CASE("the first run on a GPU stops at a wrong call, and names it") {
  const ScratchFolder scratch;
  const ScopedVariable cache("SIDELIGHT_CACHE", scratch.path().string());
  const FaultyBackend::Fault write_nothing = [](const OpCall&, const Arguments&, const Kernel&) {};
  for (const FaultyBackend::Fault& fault : {FaultyBackend::Fault(drop_last_row), write_nothing}) {
    FaultyBackend backend("conv2d", fault);
    Plan plan = large_convolution(backend);
    check_plan_on_gpu(plan);
    CHECK(backend.programs == 0);
    backend.poses_as_gpu = true;
    CHECK_THAT(error_of<Error>([&] { check_plan_on_gpu(plan); }),
               says("conv2d f32[32,40,36,8] f32[24,8,3,3]") && says("in encoder.stem") && says("differs"));
  }
}

TEST_CASE("a call that has passed is remembered for that GPU, if the cache can be written") {
  const ScratchFolder scratch;
  const ScopedVariable cache("SIDELIGHT_CACHE", (scratch / "cache").string());
  FaultyBackend backend;
  backend.poses_as_gpu = true;
  Plan plan = large_convolution(backend);
  const auto programs_to_check = [&] {
    check_plan_once(plan);
    return std::exchange(backend.programs, 0);
  };
  CHECK(programs_to_check() == 1);
  CHECK(programs_to_check() == 0);
  backend.processor = "the same, with a newer library";
  CHECK(programs_to_check() == 1);

  const ScopedVariable unwritable("SIDELIGHT_CACHE", scratch.write("a file", "").string());
  CHECK(programs_to_check() == 1);
  CHECK(programs_to_check() == 1);
}

TEST_CASE("a benchmark shows the error of a wrong kernel, and of no other") {
  FaultyBackend backend("gelu_grad", drop_last_row);
  const Experiment experiment(load_manifest(tiny_manifest("mae")));
  const Benchmark benchmark = benchmark_steps(experiment, experiment.compute_on(backend, 2), {.steps = 2});
  CHECK(benchmark.total.error > 0.1);
  for (const OpCost& op : benchmark.ops) {
    INFO(op.op);
    CHECK((op.error.value_or(0) > 1e-4) == (op.op == "gelu_grad"));
  }
}

TEST_CASE("FLOPs are counted by the direct formulas") {
  const auto flops_of = [](const char* name, const char* op) {
    const std::vector<OpCase> cases = small_op_cases();
    const Graph graph = graph_of(*std::ranges::find(cases, name, &OpCase::name));
    return count_flops(
        std::ranges::find(graph.nodes, op, [](const Node& node) { return node.call.op; })->call);
  };
  for (const char* op : {"conv2d", "conv2d_grad_input", "conv2d_grad_weight"}) {
    CHECK(flops_of("conv2d, grouped", op) == 2 * (2 * 2 * 6) * (2 * 3 * 3));
  }
  CHECK(flops_of("matmul, a transposed", "matmul") == 2 * 3 * 4 * 5);
  CHECK(flops_of("attention", "attention") == 2 * 2 * (2 * 5 * 5 * 6));
}

TEST_CASE("bench times a manifest whose data are absent, and writes its figures") {
  const ScratchFolder scratch;
  const fs::path file = scratch / "new/figures.json";
  const Words words{"bench", tiny_manifest("splicer"), "--device=cpu", "--set=train.batch_size=6", "--out",
                    file};
  const auto run = [&](Words more) {
    more.insert(more.begin(), words.begin(), words.end());
    return succeed(more);
  };
  CHECK_THAT(run({"--steps=3"}), says("images/s") && says("GFLOP/s") && says("adam_update"));
  const nlohmann::json figures = read_json(file);
  CHECK(figures.at("format_version") == 1);
  CHECK(figures.at("precision") == "f32");
  Numbers seconds = figures.at("step_seconds");
  REQUIRE(seconds.size() == 3);
  std::ranges::sort(seconds);
  CHECK(figures.at("images_per_s").at("median") == 6 / seconds[1]);
  CHECK(figures.at("peak_bytes") > figures.at("planned_bytes"));
  for (const char* list : {"ops", "calls"}) {
    double shares = 0;
    for (const nlohmann::json& entry : figures.at(list)) {
      shares += entry.at("share").get<double>();
      CHECK((entry.at("op") == "copy" || entry.at("error").get<double>() < 1e-4));
    }
    CHECK(std::abs(shares - 1) < 1e-9);
  }

  run({"--only-steps"});
  CHECK(read_json(file).at("step_seconds").size() == 10);
  CHECK(!read_json(file).contains("ops"));
}

TEST_CASE("bench without a manifest times typical calls, and takes only a precision") {
  const ScratchFolder scratch;
  const fs::path file = scratch / "figures.json";
  CHECK_THAT(succeed({"bench", "--device=cpu", "--steps=1", "--set=train.precision=f32", "--out", file}),
             says("attention f32[8,197,1152]"));
  CHECK(read_json(file).at("manifest").is_null());
  CHECK(read_json(file).at("ops").at(0).at("error").is_null());
  CHECK_THAT(refuse({"bench", "--set=train.epochs=2", "--out", file}), says("train.epochs"));
  CHECK_THAT(refuse({"bench", "--device=cpu", "--set=train.precision=f64", "--out", file}),
             says("does not have"));
  CHECK_THAT(refuse({"bench", "--out", scratch / "figures.txt"}), says("ends in .json"));
  CHECK_THAT(refuse({"bench", "--steps=-1"}), says("--steps"));
}

}  // namespace
}  // namespace sidelight::testing
