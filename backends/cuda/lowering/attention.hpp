#pragma once

#include <cmath>

#include "cuda/lowering/lowering.hpp"
#include "graph/attention_layout.hpp"

namespace sidelight::cuda {

inline float score_scale(const AttentionLayout& layout) {
  return static_cast<float>(1 / std::sqrt(static_cast<double>(layout.head_size)));
}

/// The part as [batch, heads, tokens, head size].
inline CudnnTensor by_head(const AttentionLayout& layout, const AttentionLayout::Part& part) {
  return {{layout.batch, layout.heads, part.tokens, layout.head_size},
          {part.tokens * part.token_stride, layout.head_size, part.token_stride, 1}};
}

/// Computed in f32, from matrix products and a softmax, with the queries x keys matrices in the workspace.
Kernel unfused_attention(Gpu& gpu, const OpCall& call);

}  // namespace sidelight::cuda
