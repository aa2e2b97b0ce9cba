// Works out a vision transformer's options from its weights and their config.
#pragma once

#include <cmath>

#include "../pretrained.hpp"
#include "vit_names.hpp"

namespace encoders {

struct VitSize {
  int64_t width;
  int64_t depth;
  int64_t heads;
};

inline const std::map<std::string, VitSize>& vit_sizes() {
  static const std::map<std::string, VitSize> sizes{{"tiny", {192, 12, 3}},   {"small", {384, 12, 6}},
                                                    {"base", {768, 12, 12}},  {"large", {1024, 24, 16}},
                                                    {"huge", {1280, 32, 16}}, {"giant", {1536, 40, 24}}};
  return sizes;
}

/// What the weights say about options whose values they do not fix.
struct VitHints {
  bool has_layer_scale = false;
  /// The default of the heads: 0 if the weights leave them open, and nothing without weights.
  std::optional<int64_t> heads;
  std::string pool = "token";
  /// Empty if the weights leave it open.
  std::string activation = "gelu";
  double epsilon = 1e-6;
  /// As the weights' own library does.
  bool antialiases = false;
};

/// Empty if the weights have no such text.
inline std::string text_setting(const sl::Weights& weights, std::initializer_list<const char*> keys) {
  const std::optional<sl::Value> value = first_setting(weights, keys);
  return value && value->kind() == SL_TEXT ? value->as<std::string>() : "";
}

/// Such as "clip" or "siglip", from transformers' config. Empty without one.
inline std::string family_of(const sl::Weights& weights) {
  const std::string type = text_setting(weights, {"model_type"});
  return type.substr(0, type.find('_'));
}

inline bool architecture_has(const sl::Weights& weights, const std::string& part) {
  return text_setting(weights, {"architecture"}).find(part) != std::string::npos;
}

/// The grid of patches that a config describes; empty if it does not.
inline sl::Integers described_grid(const sl::Weights& weights, int64_t patch) {
  const std::optional<sl::Value> own = weights.setting("encoder.grid");
  if (own && own->kind() == SL_INTEGERS) {
    return own->as<sl::Integers>();
  }
  const std::optional<sl::Value> size =
      first_setting(weights, {"model_args.img_size", "pretrained_cfg.input_size", "image_size"});
  if (size && size->kind() == SL_INTEGERS && size->as<sl::Integers>().size() >= 2) {
    const auto& sides = size->as<sl::Integers>();
    return {sides[sides.size() - 2] / patch, sides.back() / patch};
  }
  return {};
}

/// The entries of `pos_embed` are for a grid, and before it for all, one or none of the leading tokens.
inline void imply_positions(const sl::Weights& weights, int64_t patch, int64_t leading_tokens) {
  const sl::Shape shape = weights.shape("pos_embed");
  if (shape.size() < 2) {
    return;
  }
  const int64_t positions = shape[shape.size() - 2];
  const auto side_of = [&](int64_t leading) {
    return static_cast<int64_t>(std::sqrt(std::max<int64_t>(positions - leading, 0)));
  };
  const int64_t usual_side = side_of(leading_tokens);
  for (const sl::Integers& grid : {described_grid(weights, patch),
                                   {usual_side, usual_side},
                                   {side_of(1), side_of(1)},
                                   {side_of(0), side_of(0)}}) {
    const int64_t leading = grid.size() == 2 ? positions - grid[0] * grid[1] : -1;
    if (leading == 0 || leading == 1 || leading == leading_tokens) {
      weights.imply("grid", grid);
      weights.imply("leading_positions", leading);
      return;
    }
  }
}

/// The heads of the size that a timm config's architecture is named after; 0 if there is none.
inline int64_t heads_of_architecture(const sl::Weights& weights, int64_t width) {
  // Only DINOv2's giant has the width of ours.
  const VitSize other_giant{1408, 40, 16};
  for (const auto& [name, usual] : vit_sizes()) {
    const VitSize size = name == "giant" && !architecture_has(weights, "dinov2") ? other_giant : usual;
    if (architecture_has(weights, "_" + name + "_") &&
        (size.width == width || weights.setting("model_args.embed_dim"))) {
      return size.heads;
    }
  }
  return 0;
}

/// Returns the default of the heads, or 0 if they cannot be told. No tensor's shape depends on them.
inline int64_t imply_width_and_heads(const sl::Weights& weights, int64_t width, bool has_usual_blocks) {
  weights.imply("width", width);
  if (const std::optional<sl::Value> heads =
          first_setting(weights, {"encoder.heads", "num_attention_heads", "vision_config.num_attention_heads",
                                  "model_args.num_heads"})) {
    weights.imply("heads", *heads);
  }
  int64_t heads = heads_of_architecture(weights, width);
  for (const auto& [name, size] : vit_sizes()) {
    // Stored runs of the two largest widths have "small" for their size.
    if (size.width == width && width <= vit_sizes().at("large").width) {
      weights.imply("size", name);
    }
    // The two narrow sizes are published with other heads too: MoCo v3's small one has 12, and DINO's 6.
    if (size.width == width && heads == 0 && width >= vit_sizes().at("base").width && has_usual_blocks) {
      heads = size.heads;
    }
  }
  return heads;
}

/// Returns its default, which is empty if the weights leave it open.
inline std::string imply_activation(const sl::Setup& setup, bool is_gated, bool is_image_tower) {
  const std::map<std::string, std::string> ours{
      {"gelu", "gelu"},           {"quick_gelu", "quick_gelu"}, {"silu", "silu"},
      {"tanh_gelu", "tanh_gelu"}, {"gelu_tanh", "tanh_gelu"},   {"gelu_pytorch_tanh", "tanh_gelu"}};
  const std::initializer_list<const char*> keys{"encoder.activation", "hidden_act",
                                                "vision_config.hidden_act", "model_args.act_layer"};
  std::vector<sl::Value> known;
  known.reserve(ours.size());
  for (const auto& [theirs, own] : ours) {
    known.emplace_back(theirs);
  }
  for (const char* key : keys) {
    require_setting(setup, key, known);
  }
  const sl::Weights weights(setup);
  const std::string family = family_of(weights);
  // transformers' DINOv2 ignores `hidden_act` in its SwiGLU.
  if (const std::string named = text_setting(weights, keys);
      !named.empty() && !(is_gated && family == "dinov2")) {
    weights.imply("activation", ours.at(named));
    return ours.at(named);
  }
  if (is_gated) {
    return "silu";
  }
  if (family == "clip" || architecture_has(weights, "quickgelu")) {
    return "quick_gelu";
  }
  if (family == "siglip") {
    return "tanh_gelu";
  }
  // CLIP's towers are published with two activations, which only a config tells apart.
  return is_image_tower && !weights.setting("architecture") ? "" : "gelu";
}

inline void imply_epsilon(const sl::Weights& weights) {
  if (const std::optional<sl::Value> epsilon =
          first_setting(weights, {"encoder.epsilon", "layer_norm_eps", "vision_config.layer_norm_eps"})) {
    weights.imply("epsilon", *epsilon);
  }
}

inline VitHints read_pretrained_vit(const sl::Setup& setup) {
  require_setting(setup, "model_type",
                  {"vit", "vit_msn", "dinov2", "dinov2_with_registers", "dinov3_vit", "clip",
                   "clip_vision_model", "siglip", "siglip_vision_model"});
  require_setting(setup, "global_pool", {"token", ""});
  require_usual_timm_layers(setup);

  const sl::Weights weights(setup);
  const auto has = [&](const char* tensor) { return !weights.shape(tensor).empty(); };
  const bool has_original_registers = has("register_tokens");
  const bool is_rotary = has("embeddings.patch_embeddings.weight") ||
                         weights.setting("encoder.positions") == sl::Value("rotary");
  rename_vit(weights);
  weights.set_stem("patch_embed.proj.weight");

  const sl::Shape stem = weights.shape("patch_embed.proj.weight");
  const sl::Shape expansion = weights.shape("blocks.0.mlp.fc1.weight");
  const sl::Shape contraction = weights.shape("blocks.0.mlp.fc2.weight");
  if (stem.size() != 4 || stem[0] == 0 || stem[2] == 0 || expansion.empty()) {
    return {};
  }
  const sl::Shape register_tokens = weights.shape("reg_token");
  const int64_t registers = register_tokens.size() == 3 ? register_tokens[1] : 0;
  const bool is_gated = contraction.size() == 2 && expansion[0] == 2 * contraction[1];
  const bool has_attention_pool = has("attn_pool.latent");
  weights.imply("patch", stem[2]);
  weights.imply("depth", count_numbered(weights, "blocks.", ".norm1.weight"));
  weights.imply("registers", registers);
  weights.imply("gated", is_gated);
  weights.imply("qk_norm", has("blocks.0.attn.q_norm.weight"));
  weights.imply("qkv_bias", has("blocks.0.attn.qkv.bias"));
  weights.imply("pre_norm", has("norm_pre.weight"));
  weights.imply("positions", is_rotary ? "rotary" : "learned");
  if (const std::optional<sl::Value> base = first_setting(weights, {"encoder.rotary_base", "rope_theta"});
      base && is_rotary) {
    weights.imply("rotary_base", *base);
  }
  if (has_attention_pool) {
    weights.imply("pool", "attention");
  }
  imply_positions(weights, stem[2], (has_attention_pool ? 0 : 1) + registers);
  // Several ratios round to one width, and a file of ours says which it had.
  const double ratio = static_cast<double>(expansion[0]) / static_cast<double>(stem[0]);
  weights.imply("mlp_ratio", weights.setting("encoder.mlp_ratio").value_or(ratio));
  imply_epsilon(weights);
  if (!has("blocks.0.ls1.gamma")) {
    weights.imply("layer_scale", 0.0);
  }
  // Only DINOv2's gated giant is known by its width.
  const bool has_usual_blocks =
      !is_rotary && (is_gated || (ratio == 4 && stem[0] != vit_sizes().at("giant").width));
  const std::string own_pool = text_setting(weights, {"encoder.pool"});
  const bool is_clip =
      has("norm_pre.weight") && (architecture_has(weights, "clip") || !weights.setting("architecture"));
  return {.has_layer_scale = has("blocks.0.ls1.gamma"),
          .heads = imply_width_and_heads(weights, stem[0], has_usual_blocks),
          .pool = own_pool.empty() ? "token" : own_pool,
          .activation = imply_activation(setup, is_gated, has("norm_pre.weight") || has_attention_pool),
          .epsilon = is_clip || is_rotary ? 1e-5 : 1e-6,
          .antialiases = weights.setting("architecture") || has_original_registers ||
                         weights.setting("model_type") == sl::Value("dinov2_with_registers") ||
                         weights.setting("encoder.antialias") == sl::Value(true)};
}

}  // namespace encoders
