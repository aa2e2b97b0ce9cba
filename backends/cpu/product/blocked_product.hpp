#pragma once

#include <optional>

#include "runtime/backend.hpp"

namespace sidelight::cpu {

/// For a large float32 matmul or matmul_add on a processor with AVX2 and no more, where that beats oneDNN.
/// Nothing for any other call.
std::optional<Kernel> blocked_product(const OpCall& call);

}  // namespace sidelight::cpu
