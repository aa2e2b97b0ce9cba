#pragma once

#include <oneapi/dnnl/dnnl.h>

namespace sidelight::cpu {

/// What the processor multiplies bf16 with: AVX512-BF16's vectors or AMX's tiles.
enum class Bf16Unit { none, vectors, tiles };

/// ONEDNN_MAX_CPU_ISA can hide either.
inline Bf16Unit bf16_unit() {
  // The code of an instruction set holds the bits of all those that it includes.
  const auto has = [](unsigned set) { return (dnnl_get_effective_cpu_isa() & set) == set; };
  return has(dnnl_cpu_isa_avx512_core_amx)    ? Bf16Unit::tiles
         : has(dnnl_cpu_isa_avx512_core_bf16) ? Bf16Unit::vectors
                                              : Bf16Unit::none;
}

}  // namespace sidelight::cpu
