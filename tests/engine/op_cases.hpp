#pragma once

#include "support/computation.hpp"
#include "verify/op_cases.hpp"

namespace sidelight::testing {

inline void trace_with_gradients(const OpCase& op_case, Computation& computation) {
  computation.inputs.merge(trace_case(op_case, computation.tracer));
}

}  // namespace sidelight::testing
