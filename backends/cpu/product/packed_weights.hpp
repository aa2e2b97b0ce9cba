#pragma once

#include "cpu/product/shape.hpp"
#include "runtime/backend.hpp"

namespace sidelight::cpu {

/// A convolution that calls `pack(arguments, packed)` and then `compute(arguments, packed)`. It packs into
/// the first `packed_bytes` of its workspace, unless the plan already holds the weights packed.
template <typename Pack, typename Compute>
Kernel with_packed_weights(const ConvShape& shape, size_t packed_bytes, size_t workspace_bytes,
                           const Pack& pack, const Compute& compute) {
  auto run = [pack = pack, compute = compute](const Arguments& arguments) mutable {
    if (arguments.packed == nullptr) {
      pack(arguments, arguments.workspace);
    }
    compute(arguments, arguments.packed != nullptr ? arguments.packed : arguments.workspace);
  };
  // The weights follow the batches.
  const auto weights = static_cast<size_t>(shape.batches);
  return {.run = run, .workspace_bytes = workspace_bytes, .packing = Packing{weights, packed_bytes, pack}};
}

}  // namespace sidelight::cpu
