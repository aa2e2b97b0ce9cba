#pragma once

#include <optional>

#include "runtime/backend.hpp"

namespace sidelight::cpu {

/// For a matmul or matmul_add of many rows with a matrix of weights, on a processor where that beats oneDNN.
/// Nothing for any other call.
std::optional<Kernel> streamed_product(const OpCall& call);

}  // namespace sidelight::cpu
