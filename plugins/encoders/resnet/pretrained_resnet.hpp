// ResNets as torchvision, timm and transformers store them.
#pragma once

#include "../pretrained.hpp"

namespace encoders {

inline const std::map<int64_t, sl::Integers>& resnet_stages_of_depth() {
  static const std::map<int64_t, sl::Integers> stages{
      {10, {1, 1, 1, 1}}, {18, {2, 2, 2, 2}}, {34, {3, 4, 6, 3}}, {50, {3, 4, 6, 3}}};
  return stages;
}

constexpr size_t most_resnet_stages = 12;

inline void rename_transformers_resnet(const sl::Weights& weights) {
  weights.ignore("classifier.*");
  weights.rename("resnet.*", "*");
  weights.rename("embedder.embedder.convolution.*", "conv1.*");
  weights.rename("embedder.embedder.normalization.*", "bn1.*");
  for (size_t stage = 0; stage < most_resnet_stages; ++stage) {
    weights.rename("encoder.stages." + std::to_string(stage) + ".layers.*",
                   "layer" + std::to_string(stage + 1) + ".*");
  }
  for (int conv = 0; conv < 3; ++conv) {
    const std::string layer = "*.layer." + std::to_string(conv);
    weights.rename(layer + ".convolution.*", "*.conv" + std::to_string(conv + 1) + ".*");
    weights.rename(layer + ".normalization.*", "*.bn" + std::to_string(conv + 1) + ".*");
  }
  weights.rename("*.shortcut.convolution.*", "*.downsample.0.*");
  weights.rename("*.shortcut.normalization.*", "*.downsample.1.*");
}

inline void imply_resnet_stages(const sl::Weights& weights) {
  sl::Integers stages;
  while (const int64_t blocks =
             count_numbered(weights, "layer" + std::to_string(stages.size() + 1) + ".", ".conv1.weight")) {
    stages.push_back(blocks);
  }
  if (stages.empty()) {
    return;
  }
  const bool is_bottleneck = !weights.shape("layer1.0.conv3.weight").empty();
  weights.imply("stages", stages);
  weights.imply("block", is_bottleneck ? "bottleneck" : "basic");
  for (const auto& [depth, usual_stages] : resnet_stages_of_depth()) {
    if (stages == usual_stages && is_bottleneck == (depth == 50)) {
      weights.imply("depth", depth);
    }
  }
}

/// Returns the default of `stem`: none if the weights leave open which of the 3x3 stems they are for.
inline const char* read_pretrained_resnet(const sl::Setup& setup) {
  require_setting(setup, "model_type", {"resnet"});
  require_setting(setup, "hidden_act", {"relu"});
  require_setting(setup, "downsample_in_first_stage", {false});
  require_setting(setup, "downsample_in_bottleneck", {false});
  require_setting(setup, "architecture",
                  {"resnet18", "resnet26", "resnet34", "resnet50", "resnet101", "resnet152", "resnet200"});
  require_setting(setup, "model_args.act_layer", {"relu"});
  require_usual_timm_layers(setup);

  const sl::Weights weights(setup);
  weights.ignore("*.num_batches_tracked");
  rename_transformers_resnet(weights);
  weights.set_stem("conv1.weight");

  imply_resnet_stages(weights);
  const sl::Shape stem = weights.shape("conv1.weight");
  if (stem.size() != 4) {
    return "standard";
  }
  weights.imply("width", stem[0]);
  if (const std::optional<sl::Value> own = weights.setting("encoder.stem")) {
    weights.imply("stem", *own);
  } else if (stem[2] == 7) {
    weights.imply("stem", "standard");
  }
  return "";
}

}  // namespace encoders
