// Small uses of every op, on which gradients and backends are checked.
#pragma once

#include "support/computation.hpp"

namespace sidelight::testing {

struct OpCase {
  std::string name;
  std::vector<Shape> shapes;
  /// From inputs of those shapes, which hold normal numbers.
  std::function<Tensor(const Tensors&, Computation&)> trace;
};

/// Small enough for finite differences.
std::vector<OpCase> small_op_cases();
/// Large enough that the cpu backend divides them among threads.
std::vector<OpCase> large_op_cases();

/// Outputs `y`, `loss` (a random weighting of y), and for each float input the gradient under its name.
void trace_with_gradients(const OpCase& op_case, Computation& computation);

}  // namespace sidelight::testing
