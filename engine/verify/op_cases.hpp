// Uses of every op, on which gradients and backends are checked, by the tests and by `gpu-check`.
#pragma once

#include "base/random.hpp"
#include "graph/host_tensor.hpp"
#include "graph/tracer.hpp"

namespace sidelight {

/// Adds inputs to a trace, and remembers their values.
struct CaseInputs {
  Tracer& tracer;
  NamedTensors values;

  Tensor add(const std::string& name, const HostTensor& value);
  Tensor index_input(const Shape& shape, const Numbers& indices);
};

struct OpCase {
  std::string name;
  std::vector<Shape> shapes;
  /// From inputs of those shapes, which hold normal numbers.
  std::function<Tensor(const Tensors&, CaseInputs&)> trace;
  /// Whether a GPU must give its attention to the library's fused kernel in bf16.
  bool has_fused_attention = false;
};

OpCase of(std::string name, std::vector<Shape> shapes, std::function<Tensor(const Tensors&)> formula);

inline OpCase fused(OpCase op_case) {
  op_case.has_fused_attention = true;
  return op_case;
}

/// The examples in the ops' definitions, and a few formulas of several ops. Small enough for finite
/// differences.
std::vector<OpCase> small_op_cases();
/// Large enough that the cpu backend divides them among threads.
std::vector<OpCase> large_op_cases();
/// The shapes at which a GPU's kernels and libraries take another path, whole layers, augmentation and NaN.
std::vector<OpCase> gpu_op_cases();

/// Outputs `y`, `loss` (a random weighting of y), and the gradient of each input x0, x1... under its name.
/// Returns the values of all inputs, which `draw` varies.
NamedTensors trace_case(const OpCase& op_case, Tracer& tracer, int64_t draw = 0);

/// Normal numbers, as f32.
HostTensor normal_tensor(const Shape& shape, Random& random);

}  // namespace sidelight
