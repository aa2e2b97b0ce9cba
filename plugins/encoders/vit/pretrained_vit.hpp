// Vision transformers as timm, transformers and torchvision store them.
#pragma once

#include <cmath>

#include "../pretrained.hpp"

namespace encoders {

struct VitSize {
  int64_t width;
  int64_t depth;
  int64_t heads;
};

inline const std::map<std::string, VitSize>& vit_sizes() {
  static const std::map<std::string, VitSize> sizes{
      {"tiny", {192, 12, 3}}, {"small", {384, 12, 6}}, {"base", {768, 12, 12}}, {"large", {1024, 24, 16}}};
  return sizes;
}

/// What the weights say about options whose values they do not fix.
struct VitHints {
  bool has_layer_scale = false;
  /// The default of the heads: 0 if the weights leave them open, and nothing without weights.
  std::optional<int64_t> heads;
  bool pools_mean = false;
  /// As the weights' own library does.
  bool antialiases = false;
};

inline void rename_transformers_vit(const sl::Weights& weights) {
  for (const char* wrapper : {"vit.*", "dinov2.*", "dinov2_with_registers.*"}) {
    weights.rename(wrapper, "*");
  }
  for (const char* head : {"classifier.*", "pooler.*", "embeddings.mask_token"}) {
    weights.ignore(head);
  }
  weights.rename("embeddings.cls_token", "cls_token");
  weights.rename("embeddings.register_tokens", "reg_token");
  weights.rename("embeddings.position_embeddings", "pos_embed");
  weights.rename("embeddings.patch_embeddings.projection.*", "patch_embed.proj.*");
  weights.rename("layernorm.*", "norm.*");
  weights.rename("encoder.layer.*", "blocks.*");
  weights.join(
      {"*.attention.attention.query.*", "*.attention.attention.key.*", "*.attention.attention.value.*"},
      "*.attn.qkv.*");
  weights.rename("*.attention.output.dense.*", "*.attn.proj.*");
  weights.rename("*.layernorm_before.*", "*.norm1.*");
  weights.rename("*.layernorm_after.*", "*.norm2.*");
  weights.rename("*.intermediate.dense.*", "*.mlp.fc1.*");
  weights.rename("*.output.dense.*", "*.mlp.fc2.*");
  weights.rename("*.layer_scale*.lambda1", "*.ls*.gamma");
}

inline void rename_torchvision_vit(const sl::Weights& weights) {
  weights.ignore("heads.*");
  weights.rename("class_token", "cls_token");
  weights.rename("encoder.pos_embedding", "pos_embed");
  weights.rename("conv_proj.*", "patch_embed.proj.*");
  weights.rename("encoder.ln.*", "norm.*");
  weights.rename("encoder.layers.encoder_layer_*", "blocks.*");
  weights.rename("*.ln_*", "*.norm*");
  weights.rename("*.self_attention.in_proj_*", "*.attn.qkv.*");
  weights.rename("*.self_attention.out_proj.*", "*.attn.proj.*");
  weights.rename("*.mlp.0.*", "*.mlp.fc1.*");
  weights.rename("*.mlp.3.*", "*.mlp.fc2.*");
  weights.rename("*.mlp.linear_*", "*.mlp.fc*");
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
inline void imply_positions(const sl::Weights& weights, int64_t patch, int64_t registers) {
  const sl::Shape positions = weights.shape("pos_embed");
  if (positions.size() != 3) {
    return;
  }
  const auto side_of = [&](int64_t leading) {
    return static_cast<int64_t>(std::sqrt(std::max<int64_t>(positions[1] - leading, 0)));
  };
  const int64_t usual_side = side_of(1 + registers);
  for (const sl::Integers& grid : {described_grid(weights, patch),
                                   {usual_side, usual_side},
                                   {side_of(1), side_of(1)},
                                   {side_of(0), side_of(0)}}) {
    const int64_t leading = grid.size() == 2 ? positions[1] - grid[0] * grid[1] : -1;
    if (leading == 0 || leading == 1 || leading == 1 + registers) {
      weights.imply("grid", grid);
      weights.imply("leading_positions", leading);
      return;
    }
  }
}

/// The heads of the size that a timm config's architecture is named after; 0 if there is none.
inline int64_t heads_of_architecture(const sl::Weights& weights, int64_t width) {
  const std::optional<sl::Value> architecture = weights.setting("architecture");
  for (const auto& [name, size] : vit_sizes()) {
    if (architecture && architecture->kind() == SL_TEXT &&
        architecture->as<std::string>().find("_" + name + "_") != std::string::npos &&
        (size.width == width || weights.setting("model_args.embed_dim"))) {
      return size.heads;
    }
  }
  return 0;
}

/// Returns the default of the heads, or 0 if they cannot be told. No tensor's shape depends on them.
inline int64_t imply_width_and_heads(const sl::Weights& weights, int64_t width, double mlp_ratio) {
  weights.imply("width", width);
  if (const std::optional<sl::Value> heads =
          first_setting(weights, {"encoder.heads", "num_attention_heads", "model_args.num_heads"})) {
    weights.imply("heads", *heads);
  }
  int64_t heads = heads_of_architecture(weights, width);
  for (const auto& [name, size] : vit_sizes()) {
    if (size.width == width) {
      weights.imply("size", name);
      // The two narrow sizes are published with other heads too: MoCo v3's small one has 12, and DINO's 6.
      if (heads == 0 && width >= vit_sizes().at("base").width && mlp_ratio == 4) {
        heads = size.heads;
      }
    }
  }
  return heads;
}

inline VitHints read_pretrained_vit(const sl::Setup& setup) {
  require_setting(setup, "model_type", {"vit", "vit_msn", "dinov2", "dinov2_with_registers"});
  require_setting(setup, "hidden_act", {"gelu"});
  require_setting(setup, "global_pool", {"token"});
  require_usual_timm_layers(setup, "gelu");

  const sl::Weights weights(setup);
  weights.ignore("head.*");
  rename_transformers_vit(weights);
  rename_torchvision_vit(weights);
  weights.set_stem("patch_embed.proj.weight");

  const sl::Shape stem = weights.shape("patch_embed.proj.weight");
  const sl::Shape expansion = weights.shape("blocks.0.mlp.fc1.weight");
  if (stem.size() != 4 || stem[0] == 0 || stem[2] == 0 || expansion.empty()) {
    return {};
  }
  const sl::Shape register_tokens = weights.shape("reg_token");
  const int64_t registers = register_tokens.size() == 3 ? register_tokens[1] : 0;
  weights.imply("patch", stem[2]);
  weights.imply("depth", count_numbered(weights, "blocks.", ".norm1.weight"));
  weights.imply("registers", registers);
  imply_positions(weights, stem[2], registers);
  // Several ratios round to one width, and a file of ours says which it had.
  const double ratio = static_cast<double>(expansion[0]) / static_cast<double>(stem[0]);
  weights.imply("mlp_ratio", weights.setting("encoder.mlp_ratio").value_or(ratio));
  if (const std::optional<sl::Value> epsilon =
          first_setting(weights, {"encoder.epsilon", "layer_norm_eps"})) {
    weights.imply("epsilon", *epsilon);
  }
  const bool has_layer_scale = !weights.shape("blocks.0.ls1.gamma").empty();
  if (!has_layer_scale) {
    weights.imply("layer_scale", 0.0);
  }
  return {has_layer_scale, imply_width_and_heads(weights, stem[0], ratio),
          weights.setting("encoder.pool") == sl::Value("mean"),
          weights.setting("architecture") ||
              weights.setting("model_type") == sl::Value("dinov2_with_registers") ||
              weights.setting("encoder.antialias") == sl::Value(true)};
}

}  // namespace encoders
