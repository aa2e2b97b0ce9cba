// The block of a vision transformer, with timm's names.
#pragma once

#include <sidelight/layers.hpp>

namespace sl {

/// [rows * columns, width]: sines, then cosines, of the column, and the same of the row. The width must be a
/// multiple of 4.
inline Tensor sine_positions(const Tensor& beside, int64_t rows, int64_t columns, int64_t width) {
  const int64_t frequencies = width / 4;
  if (frequencies < 1 || width % 4 != 0) {
    throw Error("sine positions need a width that is a multiple of 4, not " + std::to_string(width));
  }
  if (rows * columns * width > 1 << 24) {
    throw Error(
        "patches times the width of their positions may be at most 2^24; lower that width or views.size, or "
        "raise the encoder's patch");
  }
  Numbers values;
  for (int64_t patch = 0; patch < rows * columns; ++patch) {
    for (int64_t entry = 0; entry < width; ++entry) {
      const int64_t quarter = entry / frequencies;
      const int64_t place = quarter < 2 ? patch % columns : patch / columns;
      const double exponent = static_cast<double>(entry % frequencies) / static_cast<double>(frequencies);
      const double angle = static_cast<double>(place) / std::pow(10000, exponent);
      values.push_back(quarter % 2 == 0 ? std::sin(angle) : std::cos(angle));
    }
  }
  return constant(beside, {rows * columns, width}, values);
}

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
