// The passes that a plan runs on a transformer, and the cpu kernels for the calls that they make.
#include <hwy/targets.h>
#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <cmath>

#include "runtime/idle_biases.hpp"
#include "support/computation.hpp"
#include "verify/oracle.hpp"

namespace sidelight::testing {
namespace {

constexpr int64_t sequences = 3;
constexpr int64_t tokens = 7;
constexpr int64_t width = 22;
constexpr PlanOptions in_bf16{.activations = DType::bf16};

/// What the loss reads of the last block.
struct Reading {
  int64_t start = 0;
  int64_t stop = 1;
  bool also_all_tokens = false;
};

/// One step on two views, with its parameters as states and their gradients as outputs.
class Step : public Computation {
 public:
  explicit Step(const char* on, DType real = DType::f32) : Computation(backend_named(on), real) {}

  /// Two blocks, the last with a layer scale and a factor for each sequence, as drop path has.
  Step& transformer(Reading reading = {}) {
    return learn({sequences, tokens, width}, [&](Tensor x) {
      for (const std::string block : {"0.", "1."}) {
        x = x + dense(block + "projection",
                      attention(dense(block + "qkv", norm(block + "a", x), 3 * width), 2), width);
        const Tensor branch =
            dense(block + "down", gelu(dense(block + "up", norm(block + "b", x), 2 * width)), width);
        x = x + (block == "0." ? branch
                               : branch * parameter("scale", {width}) * parameter("kept", {sequences, 1, 1}));
      }
      x = norm("last", x);
      const Tensor features = reshape(slice(x, 1, reading.start, reading.stop), {sequences, -1});
      return dense("head", reading.also_all_tokens ? features + mean(square(x)) : features, 5);
    });
  }

  Step& residual_network() {
    return learn({6, 5, 5, 3}, [&](const Tensor& images) {
      const auto unit = [&](const std::string& name, const Tensor& x) {
        const Tensor y = conv2d(x, parameter(name, {8, x.size(3), 3, 3}), 1, 1);
        return batch_norm(y, 1 + parameter(name + ".scale", {8}), parameter(name + ".shift", {8})).output;
      };
      const Tensor stem = relu(unit("stem", images));
      return dense("head", global_average_pool(relu(unit("block", stem) + stem)), 5);
    });
  }

  /// With nothing recomputed, so that nodes can be counted.
  Graph planned(PlanOptions options = {}) {
    options.reuse_memory = false;
    return Plan(tracer.graph(), backend, options).graph();
  }

 private:
  Step& learn(const Shape& view, const std::function<Tensor(const Tensor&)>& encoder) {
    Tensors embeddings;
    for (int count = 0; count < 2; ++count) {
      const Tensor x = random_input(view, random_);
      tracer.set_in_layer(true);
      embeddings.push_back(encoder(x));
      tracer.set_in_layer(false);
    }
    const Tensor loss = mean(square(matmul(transpose(embeddings[0]), embeddings[1]) - 1));
    tracer.output("loss", loss);
    const Tensors gradients = grad(loss, parameters_);
    const Tensor share = input("share", {{DType::f32, {}}, {0.25}});
    for (size_t index = 0; index < gradients.size(); ++index) {
      const Tensor& old = parameters_[index];
      const Tensor moved = old + share * (gradients[index] - old);
      tracer.output("gradient of " + names_[index], gradients[index]);
      tracer.output("new " + names_[index], moved);
    }
    return *this;
  }

  Tensor parameter(const std::string& name, const Shape& shape) {
    if (std::ranges::count(names_, name) == 0) {
      HostTensor value = random_tensor(shape, random_);
      std::ranges::for_each(value.as<float>(), [](float& number) { number /= 4; });
      states.write(name, value.converted_to(tracer.real()));
      names_.push_back(name);
      parameters_.push_back(tracer.read_state(name, {tracer.real(), shape}));
    }
    return tracer.read_state(name, {tracer.real(), shape});
  }

  Tensor dense(const std::string& name, const Tensor& x, int64_t outputs) {
    const Tensor y = linear(x, parameter(name, {outputs, x.size(-1)}));
    return y + parameter(name + ".bias", {outputs});
  }

  Tensor norm(const std::string& name, const Tensor& x) {
    const Tensor weight = 1 + parameter(name, {width});
    return layer_norm(x, weight, parameter(name + ".bias", {width}));
  }

  Random random_{0, "step"};
  std::vector<std::string> names_;
  Tensors parameters_;
};

void check_near(const NamedTensors& got, const NamedTensors& expected, double tolerance) {
  for (const auto& [name, want] : expected) {
    INFO(name);
    CHECK(largest_difference(got.at(name).numbers(), want.numbers()) <=
          tolerance * largest_magnitude(want.numbers()));
  }
}

int count_calls(const Graph& graph, const std::function<bool(const OpCall&)>& holds) {
  return static_cast<int>(std::ranges::count_if(graph.nodes, holds, &Node::call));
}

/// The rows that go through all GELUs and their gradients.
int64_t rows_in_gelu(const Graph& graph) {
  int64_t rows = 0;
  for (const Node& node : graph.nodes) {
    rows += node.call.op.starts_with("gelu") ? node.call.outputs[0].elements() / (2 * width) : 0;
  }
  return rows;
}

TEST_CASE("tokens that nothing reads are not computed, and the results are the same") {
  for (const Reading reading : {Reading{0, 1}, Reading{2, 5}, Reading{1, 7}, Reading{0, 1, true}}) {
    INFO(reading.start << " to " << reading.stop << (reading.also_all_tokens ? ", and all" : ""));
    Step step("reference", DType::f64);
    step.transformer(reading);
    check_near(step.run(), step.run({.fuse = false}), 1e-12);

    const int64_t read = reading.stop - reading.start;
    const int64_t computed = reading.also_all_tokens || 2 * read > tokens ? tokens : read;
    const Graph graph = step.planned();
    // Of two blocks and two views.
    CHECK(count_calls(graph, [&](const OpCall& call) {
            return call.op == "gelu_grad" && call.outputs[0].shape[1] == computed;
          }) == (computed == tokens ? 4 : 2));
    CHECK((rows_in_gelu(graph) < rows_in_gelu(step.planned({.fuse = false}))) == (computed < tokens));
  }
}

TEST_CASE("a bias that batch norm takes out gets a gradient of exactly 0, and any other keeps its own") {
  Computation computation(backend_named("reference"), DType::f64);
  Random random(0, "biases");
  const auto numbers = [&](const Shape& shape) { return computation.random_input(shape, random); };
  const auto normalized = [&](const Tensor& x) { return batch_norm(x, numbers({4}), numbers({4})).output; };
  const std::map<std::string, std::function<Tensor(const Tensor&)>> layers{
      {"idle, directly", normalized},
      {"idle, behind a product", [&](const Tensor& x) { return normalized(linear(x, numbers({4, 4}))); }},
      {"idle, twice", [&](const Tensor& x) { return normalized(x) * normalized(x); }},
      {"also used raw", [&](const Tensor& x) { return normalized(x) + x; }},
      {"behind a ReLU", [&](const Tensor& x) { return normalized(relu(x)); }},
      {"in mixed rows",
       [&](const Tensor& x) { return normalized(matmul(numbers({6, 6}), reshape(x, {6, 4}))); }},
      {"in other columns", [&](const Tensor& x) { return normalized(reshape(transpose(x), {6, 4})); }}};
  for (const auto& [name, layer] : layers) {
    const Tensor bias = numbers({4});
    const Tensor y = layer(numbers({2, 3, 4}) + bias);
    computation.tracer.output(name, grad(sum(y * numbers(y.shape())), {bias})[0]);
  }
  const NamedTensors summed = computation.run();

  Graph graph = computation.tracer.graph();
  zero_gradients_of_idle_biases(graph);
  Executor executor(Plan(graph, computation.backend), computation.states);
  for (const auto& [name, value] : computation.inputs) {
    executor.set_input(name, value);
  }
  executor.run();
  for (const auto& [name, gradient] : outputs_of(executor)) {
    INFO(name);
    const Numbers expected = summed.at(name).numbers();
    const bool is_idle = name.starts_with("idle");
    CHECK((largest_magnitude(expected) < 1e-12) == is_idle);
    CHECK(gradient.numbers() == (is_idle ? Numbers(4) : expected));
  }
}

TEST_CASE("a transformer's additions are fused on cpu, and agree with their definitions") {
  Step cpu("cpu");
  const Graph graph = cpu.transformer().planned();
  const auto products_with = [&](size_t inputs, int64_t last_rank) {
    return count_calls(graph, [=](const OpCall& call) {
      return call.op == "matmul_add" && call.inputs.size() == inputs &&
             call.inputs.back().rank() == last_rank;
    });
  };
  CHECK(products_with(3, 1) == 2 * 6);  // a bias
  CHECK(products_with(4, 3) == 2 * 3);  // and a residual
  CHECK(products_with(3, 2) == 9);      // the other view's gradient
  CHECK(count_nodes(graph, "layer_norm_grad_add") == 2 * 3);
  CHECK(count_nodes(graph, "interpolate") == std::ssize(graph.states));

  const NamedTensors got = cpu.run();
  check_near(got, Step("reference", DType::f64).transformer().run({.fuse = false}), 5e-5);
  CHECK((cpu.run({.reuse_memory = false}) == got));
}

bool has_bf16(const std::vector<TensorType>& types) {
  return std::ranges::count(types, DType::bf16, &TensorType::dtype) > 0;
}

void check_types(const Graph& graph) {
  for (const auto* values : {&graph.inputs, &graph.outputs}) {
    for (const auto& [name, value] : *values) {
      CHECK(graph.types[value].dtype == DType::f32);
    }
  }
  for (const Node& node : graph.nodes) {
    const OpCall& call = node.call;
    INFO(call.op);
    for (size_t input = 0; input < node.inputs.size(); ++input) {
      CHECK(call.inputs[input] == graph.types[node.inputs[input]]);
    }
    if (!node.is_in_layer && call.op != "cast") {
      CHECK_FALSE((has_bf16(call.inputs) || has_bf16(call.outputs)));
    } else if (call.op.starts_with("matmul") || call.op.starts_with("attention")) {
      CHECK((call.inputs[0].dtype == DType::bf16 &&
             (call.op == "attention" || call.inputs[1].dtype == DType::bf16)));
    } else if (call.op == "layer_norm") {
      // The residual stream.
      CHECK(call.inputs[0].dtype == DType::f32);
    }
  }
}

int casts_to(DType dtype, const Graph& graph) {
  return count_calls(graph,
                     [=](const OpCall& call) { return call.op == "cast" && call.outputs[0].dtype == dtype; });
}

TEST_CASE("a transformer in bf16 keeps its stream and its method in float32, and stays near it") {
  const NamedTensors expected = Step("reference").transformer().run();
  for (const char* backend : {"reference", "cpu"}) {
    if (!backend_named(backend).computes_in(DType::bf16)) {
      continue;
    }
    INFO(backend);
    Step step(backend);
    const Graph graph = step.transformer().planned(in_bf16);
    check_types(graph);
    // Nine weights, and for each view the gradients that enter the head and three branches.
    CHECK(casts_to(DType::bf16, graph) <= 9 + 2 * 5);
    CHECK(casts_to(DType::f32, graph) == 0);
    const NamedTensors got = step.run(in_bf16);
    check_near(got, expected, 0.05);
    CHECK(got.at("loss") != expected.at("loss"));
  }
}

TEST_CASE("a residual network in bf16 stores its maps so, with casts only at its ends") {
  Step step("reference");
  const Graph graph = step.residual_network().planned(in_bf16);
  check_types(graph);
  for (const Node& node : graph.nodes) {
    if (node.call.op == "conv2d" || node.call.op == "relu" || node.call.op.starts_with("batch_norm")) {
      INFO(node.call.op);
      CHECK(node.call.outputs[0].dtype == DType::bf16);
    }
    if (node.call.op == "conv2d") {
      CHECK(node.call.inputs[1].dtype == DType::f32);
    }
  }
  // The head's weight, and for each view its images, the head's input and the head's gradient.
  CHECK(casts_to(DType::bf16, graph) == 1 + 2 * 3);
  CHECK(casts_to(DType::f32, graph) == 0);
  check_near(step.run(in_bf16), step.run(), 0.1);
}

TEST_CASE("states stay float32 when a layer writes them from bf16") {
  Computation computation(backend_named("reference"));
  const TensorType square_type{DType::f32, {2, 2}};
  computation.states.write("memory", {square_type, {1.001, 0, 0, 1}});
  computation.tracer.set_in_layer(true);
  const Tensor memory = computation.tracer.read_state("memory", square_type);
  const Tensor qkv = reshape(sl::concat({memory, memory, memory}, 1), {2, 1, 6});
  // With one token, attention gives its value, and always in bf16.
  computation.tracer.write_state("memory", square_type, reshape(attention(qkv, 1), {2, 2}));
  computation.run(in_bf16);
  CHECK(computation.states.read("memory") == HostTensor(square_type, {1, 0, 0, 1}));
}

std::vector<Numbers> run_on_cpu(const OpCall& call, const std::vector<HostTensor>& inputs) {
  Graph graph{.types = call.inputs, .nodes = {{.call = call}}};
  graph.types.insert(graph.types.end(), call.outputs.begin(), call.outputs.end());
  for (ValueId value = 0; value < std::ssize(graph.types); ++value) {
    const bool is_input = value < std::ssize(inputs);
    (is_input ? graph.nodes[0].inputs : graph.nodes[0].outputs).push_back(value);
    (is_input ? graph.inputs : graph.outputs)[std::to_string(value)] = value;
  }
  const StateStore no_states(backend_named("cpu"));
  Executor executor(Plan(graph, backend_named("cpu"), {.fuse = false}), no_states);
  for (size_t input = 0; input < inputs.size(); ++input) {
    executor.set_input(std::to_string(input), inputs[input].converted_to(call.inputs[input].dtype));
  }
  executor.run();
  std::vector<Numbers> outputs;
  for (const ValueId output : graph.nodes[0].outputs) {
    outputs.push_back(executor.output(std::to_string(output)).numbers());
  }
  return outputs;
}

/// Each bit of `mixture` makes one tensor bf16.
OpCall with_types(OpCall call, unsigned mixture) {
  for (auto* types : {&call.inputs, &call.outputs}) {
    for (TensorType& type : *types) {
      type.dtype = mixture % 2 == 1 ? DType::bf16 : DType::f32;
      mixture /= 2;
    }
  }
  return call;
}

/// Numbers that bf16 holds exactly.
std::vector<HostTensor> short_random_inputs(const OpCall& call) {
  Random random(0, call.op);
  std::vector<HostTensor> inputs;
  inputs.reserve(call.inputs.size());
  for (const TensorType& type : call.inputs) {
    inputs.push_back(random_tensor(type.shape, random).converted_to(DType::bf16));
  }
  return inputs;
}

/// On such inputs, a mixture differs from float32 only by the rounding of its outputs. Returns how many
/// mixtures the backend takes.
int check_mixtures(const OpCall& call) {
  const std::vector<HostTensor> inputs = short_random_inputs(call);
  const std::vector<Numbers> expected = run_on_cpu(call, inputs);
  int taken = 0;
  for (unsigned mixture = 1; mixture < 1U << (call.inputs.size() + call.outputs.size()); ++mixture) {
    const OpCall mixed = with_types(call, mixture);
    if (!backend_named("cpu").takes_bf16(mixed)) {
      continue;
    }
    ++taken;
    const std::vector<Numbers> got = run_on_cpu(mixed, inputs);
    for (size_t output = 0; output < got.size(); ++output) {
      INFO("mixture " << mixture << ", output " << output);
      const double tolerance = mixed.outputs[output].dtype == DType::bf16 ? 1.0 / 256 : 1e-5;
      CHECK(largest_difference(got[output], expected[output]) <=
            tolerance * largest_magnitude(expected[output]));
    }
  }
  return taken;
}

TEST_CASE("cpu kernels take every mixture of bf16 that they claim, on each instruction set") {
  Step step("cpu");
  step.transformer();
  // Runs that are longer than a kernel converts at once, and steps other than 1.
  const Tensor wide = step.tracer.input("wide", Shape{9, 2100});
  const Tensor column = slice(wide, 1, 0, 1);
  step.tracer.output("others",
                     sl::concat({relu(wide) - column, column * wide, broadcast(column, wide.shape())}, 0));
  step.tracer.output("sums", sum(reshape(transpose(wide), {2, 1050, 9}), 1));

  std::vector<OpCall> calls;
  for (const Node& node : step.planned().nodes) {
    const bool can_run = step.backend.computes_in(DType::bf16) || !node.call.op.starts_with("matmul");
    if (can_run && step.backend.has_kernel(node.call.op) && std::ranges::count(calls, node.call) == 0) {
      calls.push_back(node.call);
    }
  }
  std::map<std::string, int> taken;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (const OpCall& call : calls) {
      INFO(call.op << " to " << format_shape(call.outputs[0].shape) << " on " << hwy::TargetName(target));
      // oneDNN chooses its own instruction set.
      if (!call.op.starts_with("matmul") || target == HWY_STATIC_TARGET) {
        taken[call.op] += check_mixtures(call);
      }
    }
    hwy::SetSupportedTargetsForTest(0);
  }
  for (const char* op :
       {"add", "attention", "attention_grad", "broadcast", "concat", "gelu", "gelu_grad", "layer_norm",
        "layer_norm_grad", "layer_norm_grad_add", "permute", "relu", "slice", "sum", "unslice"}) {
    INFO(op);
    CHECK(taken[op] > 0);
  }
  CHECK((taken["matmul_add"] > 0) == step.backend.computes_in(DType::bf16));
}

TEST_CASE("products of many rows agree between instruction sets, and with any mixture of types") {
  struct Case {
    int64_t rows;
    int64_t depth;
    int64_t columns;
  };
  // Rows and depths that fill no tile or vector, and columns in blocks of unequal width.
  for (const Case size : {Case{197, 262, 128}, Case{193, 1100, 320}}) {
    for (const bool is_transposed : {false, true}) {
      INFO(size.rows << " rows" << (is_transposed ? ", transposed" : ""));
      const TensorType result{DType::f32, {size.rows, size.columns}};
      const Shape b = is_transposed ? Shape{size.columns, size.depth} : Shape{size.depth, size.columns};
      OpCall call{.op = "matmul_add",
                  .attributes = {{"transpose_a", false}, {"transpose_b", is_transposed}},
                  .inputs = {{DType::f32, {size.rows, size.depth}},
                             {DType::f32, b},
                             {DType::f32, {size.columns}},
                             result},
                  .outputs = {result}};
      if (size.depth > 1000) {
        call.op = "matmul";
        call.inputs.resize(2);
      }
      const std::vector<HostTensor> inputs = short_random_inputs(call);
      const Numbers got = run_on_cpu(call, inputs)[0];
      CHECK((run_on_cpu(call, inputs)[0] == got));
      hwy::SetSupportedTargetsForTest(HWY_STATIC_TARGET);
      const Numbers expected = run_on_cpu(call, inputs)[0];
      hwy::SetSupportedTargetsForTest(0);
      CHECK(largest_difference(got, expected) <= 2e-6 * largest_magnitude(expected));
      if (backend_named("cpu").computes_in(DType::bf16)) {
        CHECK(check_mixtures(call) == (call.op == "matmul" ? 2 : 4));
      }
    }
  }
}

TEST_CASE(
    "large products on cpu agree with reference, on each instruction set, whichever operands are "
    "transposed") {
  // Several pieces and blocks each way, of which the last fill no panel or vector.
  constexpr int64_t rows = 413;
  constexpr int64_t depth = 797;
  constexpr int64_t columns = 208;
  const TensorType result{DType::f32, {rows, columns}};
  for (const auto& [transpose_a, transpose_b, terms] :
       {std::tuple{false, false, 0}, {false, true, 2}, {true, false, 1}, {true, true, 0}}) {
    INFO("transposed: " << transpose_a << transpose_b);
    OpCall call{.op = terms > 0 ? "matmul_add" : "matmul",
                .attributes = {{"transpose_a", transpose_a}, {"transpose_b", transpose_b}},
                .inputs = {{DType::f32, transpose_a ? Shape{depth, rows} : Shape{rows, depth}},
                           {DType::f32, transpose_b ? Shape{columns, depth} : Shape{depth, columns}},
                           {DType::f32, {columns}},
                           result},
                .outputs = {result}};
    call.inputs.resize(2 + terms);
    const std::vector<HostTensor> inputs = short_random_inputs(call);
    const Numbers expected = expected_outputs(call, inputs)[0].numbers();
    for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
      hwy::SetSupportedTargetsForTest(target);
      const Numbers got = run_on_cpu(call, inputs)[0];
      CHECK((run_on_cpu(call, inputs)[0] == got));
      hwy::SetSupportedTargetsForTest(0);
      CHECK(largest_difference(got, expected) <= 2e-6 * largest_magnitude(expected));
    }
  }
}

TEST_CASE("a cast on cpu rounds a tie to even, and keeps what is not finite") {
  constexpr double gap = 1.0 / 128;
  const Numbers given{1 + gap / 2, 1 + 3 * gap / 2, 1 + gap * 0.51, -1 - gap * 0.49, 3.4e38, -HUGE_VAL};
  const Numbers rounded{1, 1 + 2 * gap, 1 + gap, -1, HUGE_VAL, -HUGE_VAL};
  // Enough for whole vectors and for a rest.
  HostTensor input({DType::f32, {43}});
  for (size_t at = 0; at < 43; ++at) {
    input.as<float>()[at] = static_cast<float>(given[at % given.size()]);
  }
  // Rounding its bits would carry this NaN over into zero.
  input.as<uint32_t>()[0] = input.as<uint32_t>()[42] = 0x7fffffff;
  const Numbers got =
      run_on_cpu({.op = "cast", .inputs = {input.type()}, .outputs = {{DType::bf16, {43}}}}, {input})[0];
  CHECK((std::isnan(got[0]) && std::isnan(got[42])));
  for (size_t at = 1; at < 42; ++at) {
    CHECK(got[at] == rounded[at % rounded.size()]);
  }
}

}  // namespace
}  // namespace sidelight::testing
