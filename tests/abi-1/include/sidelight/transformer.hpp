// The block of a vision transformer, with timm's names.
#pragma once

#include <sidelight/layers.hpp>

namespace sl {

struct TransformerStyle {
  int64_t width;
  /// Must divide the width.
  int64_t heads;
  /// Of the MLP.
  int64_t hidden;
  double epsilon = 1e-6;
  /// The start of a trained factor on each channel of both residual branches; 0 for no such factor.
  double layer_scale = 0;
  double drop_path = 0;
};

/// Self-attention and an MLP, each a residual branch that starts with a layer norm. On [batch, tokens,
/// width].
class TransformerBlock : public Module {
 public:
  TransformerBlock(const Setup& setup, const TransformerStyle& style)
      : Module(setup),
        heads_(style.heads),
        attention_norm_(setup.child("norm1"), style.width, style.epsilon),
        qkv_(setup.child("attn.qkv"), style.width, 3 * style.width, start),
        projection_(setup.child("attn.proj"), style.width, style.width, start),
        mlp_norm_(setup.child("norm2"), style.width, style.epsilon),
        expand_(setup.child("mlp.fc1"), style.width, style.hidden, start),
        contract_(setup.child("mlp.fc2"), style.hidden, style.width, start),
        drop_path_(setup.child("drop_path"), style.drop_path) {
    if (style.layer_scale > 0) {
      attention_scale_ = setup.parameter("ls1.gamma", {style.width}, init::constant(style.layer_scale));
      mlp_scale_ = setup.parameter("ls2.gamma", {style.width}, init::constant(style.layer_scale));
    }
  }

 private:
  static constexpr LayerStyle start{true, 0.02};

  Tensor add_branch(const Tensor& x, const Tensor& branch, const std::optional<Parameter>& scale) const {
    return x + drop_path_(scale ? branch * *scale : branch);
  }

  Tensor forward(const Tensor& x) const override {
    const Tensor attended = projection_(attention(qkv_(attention_norm_(x)), heads_));
    const Tensor mixed = add_branch(x, attended, attention_scale_);
    return add_branch(mixed, contract_(gelu(expand_(mlp_norm_(mixed)))), mlp_scale_);
  }

  int64_t heads_;
  LayerNorm attention_norm_;
  Linear qkv_;
  Linear projection_;
  LayerNorm mlp_norm_;
  Linear expand_;
  Linear contract_;
  DropPath drop_path_;
  std::optional<Parameter> attention_scale_;
  std::optional<Parameter> mlp_scale_;
};

}  // namespace sl
