#pragma once

#include "strided.hpp"

namespace sidelight::emulator {

/// Scaled dot-product attention as cuDNN describes it, on tensors with the axes batch, head, token, feature.
/// As on tensor cores, each factor of a product is first rounded to bf16.
struct Attention {
  Strided q, k, v, o;
  /// Each query's log-sum-exp.
  Strided stats;
  Strided d_o, d_q, d_k, d_v;
  float scale = 1;

  void forward() const;
  void backward() const;
};

}  // namespace sidelight::emulator
