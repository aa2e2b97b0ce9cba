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

enum class Activation { gelu, quick_gelu, tanh_gelu, silu };

inline Tensor activate(const Tensor& x, Activation activation) {
  switch (activation) {
    case Activation::quick_gelu:
      return x * sigmoid(1.702 * x);
    case Activation::tanh_gelu:
      // (1 + tanh(y)) / 2 is sigmoid(2y), and the factor is twice the root of 2 / pi.
      return x * sigmoid(1.5957691216057308 * x * (1 + 0.044715 * square(x)));
    case Activation::silu:
      return x * sigmoid(x);
    default:
      return gelu(x);
  }
}

struct TransformerStyle {
  int64_t width;
  /// Must divide the width.
  int64_t heads;
  /// The outputs of the MLP's first layer.
  int64_t hidden;
  double epsilon = 1e-6;
  /// The start of a trained factor on each channel of both residual branches; 0 for no such factor.
  double layer_scale = 0;
  double drop_path = 0;
  Activation activation = Activation::gelu;
  /// The activated first half of the hidden numbers multiplies the second half, as in SwiGLU.
  bool is_gated = false;
  /// Each head's queries and keys pass a layer norm.
  bool has_qk_norm = false;
  bool has_qkv_bias = true;
};

/// Rotary positions: number i of each head's queries and keys turns with number i + half a head. Both are
/// [batch or 1, tokens, 1, half a head].
struct Rotation {
  Tensor cosine;
  Tensor sine;
};

/// A transformer's two linear layers, `fc1` and `fc2`, with the activation between them.
class TransformerMlp {
 public:
  static constexpr LayerStyle start{true, 0.02};

  TransformerMlp(const Setup& setup, const TransformerStyle& style)
      : style_(style),
        expand_(setup.child("fc1"), style.width, style.hidden, start),
        contract_(setup.child("fc2"), style.is_gated ? style.hidden / 2 : style.hidden, style.width, start) {}

  /// On [batch, tokens, width].
  Tensor operator()(const Tensor& x) const {
    const Tensor hidden = expand_(x);
    if (!style_.is_gated) {
      return contract_(activate(hidden, style_.activation));
    }
    const int64_t half = style_.hidden / 2;
    return contract_(activate(slice(hidden, 2, 0, half), style_.activation) *
                     slice(hidden, 2, half, 2 * half));
  }

 private:
  TransformerStyle style_;
  Linear expand_;
  Linear contract_;
};

/// Self-attention and an MLP, each a residual branch that starts with a layer norm. On [batch, tokens,
/// width].
class TransformerBlock : public Module {
 public:
  TransformerBlock(const Setup& setup, const TransformerStyle& style)
      : Module(setup),
        heads_(style.heads),
        attention_norm_(setup.child("norm1"), style.width, style.epsilon),
        qkv_(setup.child("attn.qkv"), style.width, 3 * style.width,
             {style.has_qkv_bias, TransformerMlp::start.deviation}),
        projection_(setup.child("attn.proj"), style.width, style.width, TransformerMlp::start),
        mlp_norm_(setup.child("norm2"), style.width, style.epsilon),
        mlp_(setup.child("mlp"), style),
        drop_path_(setup.child("drop_path"), style.drop_path) {
    if (style.layer_scale > 0) {
      attention_scale_ = setup.parameter("ls1.gamma", {style.width}, init::constant(style.layer_scale));
      mlp_scale_ = setup.parameter("ls2.gamma", {style.width}, init::constant(style.layer_scale));
    }
    if (style.has_qk_norm) {
      query_norm_.emplace(setup.child("attn.q_norm"), style.width / heads_, style.epsilon);
      key_norm_.emplace(setup.child("attn.k_norm"), style.width / heads_, style.epsilon);
    }
  }

  using Module::operator();
  Tensor operator()(const Tensor& x, const std::optional<Rotation>& rotation) const {
    return call(x, [&] { return with_rotation(x, rotation); });
  }

 private:
  Tensor add_branch(const Tensor& x, const Tensor& branch, const std::optional<Parameter>& scale) const {
    return x + drop_path_(scale ? branch * *scale : branch);
  }

  /// Of the queries or the keys.
  Tensor prepare_heads(const Tensor& x, const std::optional<LayerNorm>& norm,
                       const std::optional<Rotation>& rotation) const {
    Tensor by_head = reshape(x, {x.size(0), x.size(1), heads_, -1});
    by_head = norm ? (*norm)(by_head) : by_head;
    if (rotation) {
      const int64_t half = by_head.size(3) / 2;
      const Tensor first = slice(by_head, 3, 0, half);
      const Tensor second = slice(by_head, 3, half, 2 * half);
      by_head = concat({first * rotation->cosine - second * rotation->sine,
                        second * rotation->cosine + first * rotation->sine},
                       3);
    }
    return reshape(by_head, x.shape());
  }

  Tensor attend(const Tensor& qkv, const std::optional<Rotation>& rotation) const {
    if (!rotation && !query_norm_) {
      return attention(qkv, heads_);
    }
    const int64_t width = qkv.size(2) / 3;
    const auto part = [&](int64_t index) { return slice(qkv, 2, index * width, (index + 1) * width); };
    const Tensor queries = prepare_heads(part(0), query_norm_, rotation);
    const Tensor keys = prepare_heads(part(1), key_norm_, rotation);
    return attention(queries, keys, part(2), heads_);
  }

  Tensor with_rotation(const Tensor& x, const std::optional<Rotation>& rotation) const {
    const Tensor attended = projection_(attend(qkv_(attention_norm_(x)), rotation));
    const Tensor mixed = add_branch(x, attended, attention_scale_);
    return add_branch(mixed, mlp_(mlp_norm_(mixed)), mlp_scale_);
  }

  Tensor forward(const Tensor& x) const override { return with_rotation(x, std::nullopt); }

  int64_t heads_;
  LayerNorm attention_norm_;
  Linear qkv_;
  Linear projection_;
  LayerNorm mlp_norm_;
  TransformerMlp mlp_;
  DropPath drop_path_;
  std::optional<Parameter> attention_scale_;
  std::optional<Parameter> mlp_scale_;
  std::optional<LayerNorm> query_norm_;
  std::optional<LayerNorm> key_norm_;
};

}  // namespace sl
