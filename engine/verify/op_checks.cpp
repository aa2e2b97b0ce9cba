#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "graph/update_layout.hpp"
#include "verify/call_check.hpp"
#include "verify/checks.hpp"
#include "verify/op_cases.hpp"
#include "verify/oracle.hpp"

namespace sidelight {
namespace {

/// Float32 in any order of summation is well within this, Winograd's too. TF32, with 11 bits, is not.
constexpr double f32_bound = 1e-4;

/// An op case with its executor.
class CaseRun {
 public:
  CaseRun(const OpCase& op_case, int64_t draw, Backend& backend, DType precision) : no_states_(backend) {
    Tracer tracer(precision == DType::f64 ? DType::f64 : DType::f32);
    tracer.set_in_layer(true);
    inputs_ = trace_case(op_case, tracer, draw);
    Graph graph = tracer.graph();
    // It is a sum with cancellation, and y and the gradients say all about it.
    graph.outputs.erase("loss");
    const PlanOptions options{.activations = precision == DType::bf16 ? DType::bf16 : DType::f32};
    executor.emplace(Plan(graph, backend, options), no_states_);
    feed(1);
  }

  /// Multiplies the inputs that may hold any numbers.
  void feed(double factor) {
    for (const auto& [name, value] : inputs_) {
      Numbers numbers = value.numbers();
      for (double& number : numbers) {
        number *= name.starts_with('x') ? factor : 1;
      }
      executor->set_input(name, {value.type(), numbers});
    }
  }

  std::optional<Executor> executor;

 private:
  StateStore no_states_;
  NamedTensors inputs_;
};

Finding compare_in_f32(const OpCase& op_case, Backend& backend, int64_t draw) {
  CaseRun reference(op_case, draw, reference_backend(), DType::f64);
  reference.executor->run();
  CaseRun checked(op_case, draw, backend, DType::f32);
  // The first run leaves wrong numbers wherever the second might fail to write.
  for (const double factor : {0.5, 1.0}) {
    checked.feed(factor);
    checked.executor->run();
  }
  Finding worst{.bound = f32_bound};
  for (const auto& [name, output] : checked.executor->plan().graph().outputs) {
    worst.keep_worse({relative_error(checked.executor->output(name), reference.executor->output(name)),
                      f32_bound, name == "y" ? "the result" : "the gradient of input " + name.substr(1)});
  }
  return worst;
}

void add_cases(std::vector<Check>& checks, const char* group, const std::vector<OpCase>& cases) {
  for (const OpCase& op_case : cases) {
    Tracer tracer(DType::f32);
    trace_case(op_case, tracer);
    const auto any_call = [&](bool (*holds)(const OpCall&)) {
      return std::ranges::any_of(tracer.graph().nodes, holds, &Node::call);
    };
    const bool multiplies = any_call(has_products);
    // Rounding in a long sum can move a number across 0, where the gradient of ReLU jumps.
    const bool has_kinks = any_call([](const OpCall& call) { return call.op == "relu"; }) &&
                           (multiplies || any_call(is_normalisation));
    const std::string name = fmt::format("op {} {}", group, op_case.name);
    checks.push_back({name + ", f32", DType::f32,
                      [=](Backend& backend) {
                        const auto compare = std::bind_front(compare_in_f32, op_case, std::ref(backend));
                        return has_kinks ? allow_for_kinks(compare) : compare(0);
                      },
                      AttentionRoute::unfused});
    // A plan brings in bf16 only around products.
    if (multiplies) {
      checks.push_back({name + ", bf16", DType::bf16,
                        [=](Backend& backend) {
                          return check_bf16_launches(*CaseRun(op_case, 0, backend, DType::bf16).executor);
                        },
                        op_case.has_fused_attention ? AttentionRoute::fused : AttentionRoute::unfused});
    }
  }
}

/// The kernels that take over where cuDNN fails must be right too.
void add_fallbacks(std::vector<Check>& checks) {
  const std::string prefix = "op gpu ";
  for (Check check : std::vector(checks)) {
    const bool is_fused = check.attention == AttentionRoute::fused;
    if (check.name.starts_with(prefix) && (is_fused || check.name.starts_with(prefix + "conv2d"))) {
      check.name.replace(0, prefix.size(), "op fallback ");
      check.disabled = is_fused ? "fused_attention" : "cudnn_convolutions";
      checks.push_back(std::move(check));
    }
  }
}

struct UpdateCase {
  const char* name;
  const char* op;
  UpdateLayout layout;
  Attributes attributes;
};

/// Of one element, of less than a block and of many blocks, and more of them than one launch may take.
std::vector<Shape> parameter_shapes() {
  std::vector<Shape> shapes{{1}, {131, 259}, {8, 3, 3, 3}};
  for (int64_t size = 2; size < 140; ++size) {
    shapes.push_back({size});
  }
  return shapes;
}

Graph trace_update_case(const UpdateCase& update) {
  Tracer tracer(DType::f32);
  Tensors inputs{tracer.input("rate", Shape{}), tracer.input("scale", Shape{}),
                 tracer.input("count", Shape{}), tracer.input("decay", Shape{})};
  std::vector<std::string> written;
  for (const Shape& shape : parameter_shapes()) {
    const std::string parameter = fmt::format("parameter {}", written.size() / (1 + update.layout.buffers));
    written.push_back(parameter);
    inputs.insert(inputs.end(),
                  {tracer.read_state(parameter, {DType::f32, shape}), tracer.input(parameter, shape)});
    for (size_t buffer = 0; buffer < update.layout.buffers; ++buffer) {
      written.push_back(fmt::format("buffer {} of {}", buffer, parameter));
      inputs.push_back(tracer.read_state(written.back(), {DType::f32, shape}));
    }
  }
  const Tensors outputs = tracer.apply(update.op, inputs, update.attributes);
  for (size_t index = 0; index < outputs.size(); ++index) {
    tracer.write_state(written[index], tracer.type_of(outputs[index]), outputs[index]);
  }
  return tracer.graph();
}

/// Each replay has other scalars, so that one which was frozen when the program was recorded shows.
NamedTensors states_after_updates(const Graph& graph, Backend& backend) {
  StateStore states(backend);
  for (const auto& [name, use] : graph.states) {
    const TensorType& type = graph.types[use.before];
    Random random(0, name);
    states.write(name, name.starts_with("buffer") ? HostTensor(type) : normal_tensor(type.shape, random));
  }
  Executor executor(Plan(graph, backend), states);
  for (int update = 1; update <= 5; ++update) {
    for (const auto& [name, input] : graph.inputs) {
      Random random(0, name, update);
      executor.set_input(name, normal_tensor(graph.types[input].shape, random));
    }
    executor.set_scalar("rate", 0.05 * update);
    executor.set_scalar("scale", 1.0 / update);
    executor.set_scalar("count", update);
    executor.set_scalar("decay", 0.4 * update);
    executor.run();
  }
  NamedTensors values;
  for (const auto& [name, use] : graph.states) {
    values[name] = states.read(name);
  }
  return values;
}

Finding compare_updates(const UpdateCase& update, Backend& backend) {
  const Graph graph = trace_update_case(update);
  const NamedTensors expected = states_after_updates(graph, reference_backend());
  Finding worst{.bound = f32_bound};
  for (const auto& [name, got] : states_after_updates(graph, backend)) {
    worst.keep_worse({relative_error(got, expected.at(name)), f32_bound, name});
  }
  return worst;
}

void add_updates(std::vector<Check>& checks) {
  // 0 for every third parameter, as for biases.
  const auto for_most = [](double value) {
    Numbers values(parameter_shapes().size(), value);
    for (size_t index = 0; index < values.size(); index += 3) {
      values[index] = 0;
    }
    return values;
  };
  const Numbers decay = for_most(0.1);
  const std::vector<UpdateCase> updates{
      {"sgd", "momentum_update", momentum_layout, {{"weight_decay", decay}, {"trust", for_most(0)}}},
      {"lars",
       "momentum_update",
       momentum_layout,
       {{"weight_decay", decay}, {"trust", for_most(0.2)}, {"clip_trust", false}}},
      {"lars, clipped",
       "momentum_update",
       momentum_layout,
       {{"weight_decay", decay}, {"trust", for_most(0.07)}}},
      {"adam", "adam_update", adam_layout, {{"weight_decay", decay}, {"epsilon", 1e-2}}},
      {"adamw", "adam_update", adam_layout, {{"weight_decay", decay}, {"decoupled", true}}}};
  for (const UpdateCase& update : updates) {
    checks.push_back(
        {fmt::format("update {}, f32", update.name), DType::f32, std::bind_front(compare_updates, update)});
  }
}

}  // namespace

std::vector<Check> op_checks() {
  std::vector<Check> checks;
  add_cases(checks, "small", small_op_cases());
  add_cases(checks, "large", large_op_cases());
  add_cases(checks, "gpu", gpu_op_cases());
  add_fallbacks(checks);
  add_updates(checks);
  return checks;
}

}  // namespace sidelight
