#pragma once

#include <cmath>

#include "cuda/lowering/lowering.hpp"

namespace sidelight::cuda {

struct AttentionShape {
  int64_t batch;
  int64_t tokens;
  int64_t heads;
  int64_t head_size;

  /// Of attention or attention_grad.
  explicit AttentionShape(const OpCall& call)
      : batch(call.inputs[0].shape[0]),
        tokens(call.inputs[0].shape[1]),
        heads(call.integer("heads")),
        head_size(call.inputs[0].shape[2] / heads / (call.op == "attention" ? 3 : 1)) {}

  int64_t width() const { return heads * head_size; }
  float scale() const { return static_cast<float>(1 / std::sqrt(static_cast<double>(head_size))); }
  /// [batch, heads, tokens, head size], in a tensor that has `parts` widths for each token.
  CudnnTensor by_head(int64_t parts) const {
    return {{batch, heads, tokens, head_size}, {tokens * parts * width(), head_size, parts * width(), 1}};
  }
};

/// Computed in f32, from matrix products and a softmax, with the tokens x tokens matrices in the workspace.
Kernel unfused_attention(Gpu& gpu, const OpCall& call);

}  // namespace sidelight::cuda
