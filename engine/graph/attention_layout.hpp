#pragma once

#include <optional>

#include "graph/types.hpp"

namespace sidelight {

/// The sizes of a call of attention or of its gradient, and where its tensors are.
///
///   attention(OPERANDS)                                  gives the context and each query's log-sum-exp
///   attention_grad(g, context, log-sum-exp, OPERANDS)    gives the gradient of each operand but the mask
///
/// The operands are (q, k, v), (q, k, v, mask), or one packed qkv, which kernels read in place.
struct AttentionLayout {
  /// The inputs of attention_grad before its operands.
  static constexpr size_t gradient = 0;
  static constexpr size_t context = 1;
  static constexpr size_t log_sum_exp = 2;

  /// The queries, the keys or the values. Each is [batch, tokens, width] within a tensor of the call.
  struct Part {
    size_t input;
    /// The output of attention_grad that holds its gradient, in the same layout.
    size_t output;
    int64_t tokens;
    /// These two count elements.
    int64_t start;
    int64_t token_stride;
  };

  /// A stride is 0 where the mask is the same for all images or for all queries.
  struct Mask {
    size_t input;
    int64_t image_stride;
    int64_t query_stride;
  };

  explicit AttentionLayout(const OpCall& call);

  int64_t width() const { return heads * head_size; }
  /// The layout of the context, and of its gradient, in that input.
  Part like_context(size_t input = 0) const { return {input, 0, queries.tokens, 0, width()}; }

  bool is_gradient;
  int64_t batch;
  int64_t heads;
  int64_t head_size;
  Part queries;
  Part keys;
  Part values;
  std::optional<Mask> mask;
};

}  // namespace sidelight
