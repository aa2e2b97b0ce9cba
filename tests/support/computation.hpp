// Tracing and running a graph in a few lines.
#pragma once

#include "base/random.hpp"
#include "graph/tracer.hpp"
#include "runtime/executor.hpp"

namespace sidelight::testing {

/// Loaded once, as the program loads it.
Backend& backend_named(const std::string& name, int threads = 2);

/// A tracer that remembers the values of its inputs.
class Computation {
 public:
  explicit Computation(Backend& on, DType real = DType::f32) : tracer(real), backend(on), states(on) {}

  Tracer tracer;
  Backend& backend;
  StateStore states;
  NamedTensors inputs;

  /// Floats are converted to the plan's type; other values are fed as they are.
  Tensor input(const std::string& name, const HostTensor& value);
  /// Normal numbers that float32 holds exactly.
  Tensor random_input(const Shape& shape, Random& random);
  Tensor index_input(const Shape& shape, const Numbers& indices);

  /// With the inputs set.
  std::unique_ptr<Executor> executor(PlanOptions options = {});
  /// All outputs of one run.
  NamedTensors run(PlanOptions options = {});
  /// One tensor's numbers.
  Numbers evaluate(const Tensor& tensor);
};

HostTensor random_tensor(const Shape& shape, Random& random);
NamedTensors outputs_of(const Executor& executor);

double largest_magnitude(const Numbers& numbers);
/// NaN if the sizes differ or any number is not finite, so that every comparison with a bound fails.
double largest_difference(const Numbers& a, const Numbers& b);

int count_nodes(const Graph& graph, const std::string& op);

}  // namespace sidelight::testing
