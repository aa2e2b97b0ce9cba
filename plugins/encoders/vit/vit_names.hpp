// Gives timm's names to the tensors of a vision transformer from any other library.
#pragma once

#include <sidelight/weights.hpp>

namespace encoders {

inline void rename_transformers_vit(const sl::Weights& weights) {
  for (const char* head : {"pooler.*", "embeddings.mask_token"}) {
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
  weights.rename("*.mlp.weights_in.*", "*.mlp.fc1.*");
  weights.rename("*.mlp.weights_out.*", "*.mlp.fc2.*");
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

/// What transformers' DINOv3 does not share with its other ViTs.
inline void rename_transformers_dinov3(const sl::Weights& weights) {
  weights.rename("embeddings.patch_embeddings.*", "patch_embed.proj.*");
  weights.rename("model.layer.*", "blocks.*");
  weights.rename("layer.*", "blocks.*");
  const bool has_key_bias = !weights.shape("blocks.0.attention.k_proj.bias").empty();
  weights.join({"*.attention.q_proj.weight", "*.attention.k_proj.weight", "*.attention.v_proj.weight"},
               "*.attn.qkv.weight");
  weights.join(
      {"*.attention.q_proj.bias", has_key_bias ? "*.attention.k_proj.bias" : "", "*.attention.v_proj.bias"},
      "*.attn.qkv.bias");
  weights.rename("*.attention.o_proj.*", "*.attn.proj.*");
  weights.join({"*.mlp.gate_proj.*", "*.mlp.up_proj.*"}, "*.mlp.fc1.*");
  weights.rename("*.mlp.up_proj.*", "*.mlp.fc1.*");
  weights.rename("*.mlp.down_proj.*", "*.mlp.fc2.*");
}

/// transformers' CLIP and SigLIP.
inline void rename_image_tower(const sl::Weights& weights) {
  weights.ignore("embeddings.position_ids");
  weights.rename("embeddings.class_embedding", "cls_token");
  weights.rename("embeddings.position_embedding.weight", "pos_embed");
  weights.rename("embeddings.patch_embedding.*", "patch_embed.proj.*");
  weights.rename("pre_layrnorm.*", "norm_pre.*");
  weights.rename("post_layernorm.*", "norm.*");
  weights.rename("encoder.layers.*", "blocks.*");
  weights.rename("*.layer_norm*", "*.norm*");
  weights.join({"*.self_attn.q_proj.*", "*.self_attn.k_proj.*", "*.self_attn.v_proj.*"}, "*.attn.qkv.*");
  weights.rename("*.self_attn.out_proj.*", "*.attn.proj.*");
  if (!weights.shape("head.probe").empty()) {
    weights.rename("head.probe", "attn_pool.latent");
    weights.rename("head.attention.in_proj_*", "attn_pool.qkv.*");
    weights.rename("head.attention.out_proj.*", "attn_pool.proj.*");
    weights.rename("head.layernorm.*", "attn_pool.norm.*");
    weights.rename("head.mlp.*", "attn_pool.mlp.*");
  }
}

/// DINOv2's own code, which for training puts the blocks in numbered chunks.
inline void rename_original_dinov2(const sl::Weights& weights) {
  if (!weights.shape("blocks.0.0.norm1.weight").empty()) {
    constexpr int most_chunks = 64;
    for (int chunk = 0; chunk < most_chunks; ++chunk) {
      weights.rename("blocks." + std::to_string(chunk) + ".*", "unchunked.*");
    }
    weights.rename("unchunked.*", "blocks.*");
  }
  weights.rename("register_tokens", "reg_token");
  weights.rename("*.mlp.w12.*", "*.mlp.fc1.*");
  weights.rename("*.mlp.w3.*", "*.mlp.fc2.*");
}

inline void rename_vit(const sl::Weights& weights) {
  rename_transformers_vit(weights);
  rename_torchvision_vit(weights);
  rename_transformers_dinov3(weights);
  rename_image_tower(weights);
  rename_original_dinov2(weights);
  // timm's SwiGLU that is not packed.
  weights.join({"*.mlp.fc1_g.*", "*.mlp.fc1_x.*"}, "*.mlp.fc1.*");
}

}  // namespace encoders
