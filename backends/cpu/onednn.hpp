// The little that every oneDNN kernel shares.
#pragma once

#include <oneapi/dnnl/dnnl.hpp>

namespace sidelight::cpu {

inline const dnnl::engine& engine() {
  static const dnnl::engine cpu_engine(dnnl::engine::kind::cpu, 0);
  return cpu_engine;
}

/// Scratch memory comes from the plan's arena, arithmetic is true float32, and results repeat.
inline dnnl::primitive_attr primitive_attributes() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  attributes.set_deterministic(true);
  return attributes;
}

}  // namespace sidelight::cpu
