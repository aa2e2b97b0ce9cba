#include "support/computation.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/load_backend.hpp"

namespace sidelight::testing {

Backend& backend_named(const std::string& name, int threads) {
  static std::map<std::pair<std::string, int>, std::unique_ptr<Backend>> loaded;
  std::unique_ptr<Backend>& backend = loaded[{name, threads}];
  if (backend == nullptr) {
    backend = load_backend(name, {.threads = threads});
  }
  return *backend;
}

Tensor Computation::input(const std::string& name, const HostTensor& value) {
  inputs[name] = is_float(value.type().dtype) ? value.converted_to(tracer.real()) : value;
  return tracer.input(name, inputs[name].type());
}

Tensor Computation::random_input(const Shape& shape, Random& random) {
  return input("input " + std::to_string(inputs.size()), random_tensor(shape, random));
}

Tensor Computation::index_input(const Shape& shape, const Numbers& indices) {
  return input("input " + std::to_string(inputs.size()), {{DType::i64, shape}, indices});
}

std::unique_ptr<Executor> Computation::executor(PlanOptions options) {
  auto executor = std::make_unique<Executor>(Plan(tracer.graph(), backend, options), states);
  for (const auto& [name, value] : inputs) {
    executor->set_input(name, value);
  }
  return executor;
}

NamedTensors Computation::run(PlanOptions options) {
  const std::unique_ptr<Executor> ready = executor(options);
  ready->run();
  return outputs_of(*ready);
}

Numbers Computation::evaluate(const Tensor& tensor) {
  tracer.output("evaluated", tensor);
  return run().at("evaluated").numbers();
}

HostTensor random_tensor(const Shape& shape, Random& random) {
  Numbers numbers(element_count(shape));
  std::ranges::generate(numbers, [&] { return random.normal(); });
  return {{DType::f32, shape}, numbers};
}

NamedTensors outputs_of(const Executor& executor) {
  NamedTensors outputs;
  for (const auto& [name, value] : executor.plan().graph().outputs) {
    outputs[name] = executor.output(name);
  }
  return outputs;
}

double largest_magnitude(const Numbers& numbers) {
  return largest_difference(numbers, Numbers(numbers.size()));
}

double largest_difference(const Numbers& a, const Numbers& b) {
  if (a.size() != b.size()) {
    return NAN;
  }
  double largest = 0;
  for (size_t at = 0; at < a.size(); ++at) {
    if (!std::isfinite(a[at] - b[at])) {
      return NAN;
    }
    largest = std::max(largest, std::abs(a[at] - b[at]));
  }
  return largest;
}

int count_nodes(const Graph& graph, const std::string& op) {
  return static_cast<int>(std::ranges::count(graph.nodes, op, [](const Node& node) { return node.call.op; }));
}

}  // namespace sidelight::testing
