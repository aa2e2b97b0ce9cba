// ConvNeXts as timm, transformers and torchvision store them.
#pragma once

#include "../pretrained.hpp"

namespace encoders {

struct ConvNextSize {
  sl::Integers stages;
  sl::Integers widths;
};

inline const std::map<std::string, ConvNextSize>& convnext_sizes() {
  static const std::map<std::string, ConvNextSize> sizes{{"tiny", {{3, 3, 9, 3}, {96, 192, 384, 768}}},
                                                         {"small", {{3, 3, 27, 3}, {96, 192, 384, 768}}},
                                                         {"base", {{3, 3, 27, 3}, {128, 256, 512, 1024}}},
                                                         {"large", {{3, 3, 27, 3}, {192, 384, 768, 1536}}}};
  return sizes;
}

/// Its `features` alternate between a downsampling and a stage's blocks.
inline void rename_torchvision_convnext(const sl::Weights& weights) {
  weights.rename("classifier.0.*", "head.norm.*");
  weights.rename("features.0.*", "stem.*");
  for (int stage = 0; stage < 4; ++stage) {
    const std::string name = "stages." + std::to_string(stage);
    weights.rename("features." + std::to_string(2 * stage) + ".*", name + ".downsample.*");
    weights.rename("features." + std::to_string(2 * stage + 1) + ".*", name + ".blocks.*");
  }
  weights.rename("*.block.0.*", "*.conv_dw.*");
  weights.rename("*.block.2.*", "*.norm.*");
  weights.rename("*.block.3.*", "*.mlp.fc1.*");
  weights.rename("*.block.5.*", "*.mlp.fc2.*");
  weights.rename("*.layer_scale", "*.gamma");
}

inline void rename_transformers_convnext(const sl::Weights& weights) {
  weights.rename("convnext.*", "*");
  weights.rename("embeddings.patch_embeddings.*", "stem.0.*");
  weights.rename("embeddings.layernorm.*", "stem.1.*");
  weights.rename("layernorm.*", "head.norm.*");
  weights.rename("encoder.stages.*.downsampling_layer.*", "stages.*.downsample.*");
  weights.rename("encoder.stages.*.layers.*", "stages.*.blocks.*");
  weights.rename("*.dwconv.*", "*.conv_dw.*");
  weights.rename("*.layernorm.*", "*.norm.*");
  weights.rename("*.pwconv*", "*.mlp.fc*");
  weights.rename("*.layer_scale_parameter", "*.gamma");
}

inline void imply_convnext_stages(const sl::Weights& weights) {
  ConvNextSize found;
  while (true) {
    const std::string blocks = "stages." + std::to_string(found.stages.size()) + ".blocks.";
    const int64_t count = count_numbered(weights, blocks, ".conv_dw.weight");
    if (count == 0) {
      break;
    }
    found.stages.push_back(count);
    found.widths.push_back(weights.shape(blocks + "0.conv_dw.weight")[0]);
  }
  weights.imply("stages", found.stages);
  weights.imply("widths", found.widths);
  for (const auto& [name, size] : convnext_sizes()) {
    if (size.stages == found.stages && size.widths == found.widths) {
      weights.imply("size", name);
    }
  }
}

/// Returns whether there are weights with layer scales.
inline bool read_pretrained_convnext(const sl::Setup& setup) {
  require_setting(setup, "model_type", {"convnext"});
  require_setting(setup, "hidden_act", {"gelu"});
  require_setting(setup, "architecture",
                  {"convnext_atto", "convnext_femto", "convnext_pico", "convnext_nano", "convnext_tiny",
                   "convnext_small", "convnext_base", "convnext_large", "convnext_xlarge"});
  require_setting(setup, "model_args.act_layer", {"gelu"});
  require_usual_timm_layers(setup);
  // With another patch, timm changes the strides of the stages.
  require_setting(setup, "model_args.patch_size", {4});

  const sl::Weights weights(setup);
  rename_torchvision_convnext(weights);
  rename_transformers_convnext(weights);
  weights.ignore("classifier.*");
  weights.ignore("head.fc.*");
  weights.set_stem("stem.0.weight");

  const sl::Shape stem = weights.shape("stem.0.weight");
  if (stem.size() != 4 || weights.shape("stages.0.blocks.0.conv_dw.weight").empty()) {
    return false;
  }
  weights.imply("patch", stem[2]);
  imply_convnext_stages(weights);
  if (const auto epsilon = first_setting(weights, {"encoder.head_epsilon", "layer_norm_eps"})) {
    weights.imply("head_epsilon", *epsilon);
  }
  const bool has_layer_scale = !weights.shape("stages.0.blocks.0.gamma").empty();
  if (!has_layer_scale) {
    weights.imply("layer_scale", 0.0);
  }
  return has_layer_scale;
}

}  // namespace encoders
