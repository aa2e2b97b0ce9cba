#pragma once

#include <sidelight/plugin.hpp>

#include "pretrained_vit.hpp"

namespace encoders {

/// 16 at 224 pixels and 4 at 32, which both give a useful number of tokens.
inline int64_t usual_patch(const sl::Integers& image_size) {
  const int64_t side = std::min(image_size[0], image_size[1]);
  for (const auto& [smallest_side, patch] : {std::pair{128, 16}, {64, 8}, {16, 4}}) {
    if (side >= smallest_side) {
      return patch;
    }
  }
  return 2;
}

struct VitOptions {
  sl::TransformerStyle block{};
  int64_t depth = 0;
  int64_t patch = 0;
  sl::Integers grid;
  int64_t registers = 0;
  int64_t leading_positions = 0;
  std::string pool;
  bool has_pre_norm = false;
  /// 0 where the positions are learned.
  double rotary_base = 0;
  bool antialiases = false;

  explicit VitOptions(const sl::Setup& setup) {
    const VitHints weights = read_pretrained_vit(setup);
    read_blocks(setup, weights);
    read_variants(setup, weights);
    read_tokens(setup, weights);
  }

  bool has_class_token() const { return pool != "attention"; }
  int64_t leading_tokens() const { return (has_class_token() ? 1 : 0) + registers; }

 private:
  void read_blocks(const sl::Setup& setup, const VitHints& weights) {
    const VitSize size =
        vit_sizes().at(setup.option("size", "small", "Sets the defaults of width, depth and heads",
                                    sl::one_of({"tiny", "small", "base", "large", "huge", "giant"})));
    block.width = setup.option("width", size.width, "Channels of a token", sl::between(1, 16384));
    depth = setup.option("depth", size.depth, "Blocks", sl::between(1, 200));
    block.heads =
        setup.option("heads", weights.heads.value_or(size.heads), "Attention heads", sl::at_least(1));
    if (block.heads == 0) {
      setup.refuse("heads",
                   "must be given: the weights do not say how many they were trained with, and their width "
                   "does not settle it");
    }
    if (block.width % block.heads != 0) {
      setup.refuse("heads", "is " + std::to_string(block.heads) + ", but must divide the width, " +
                                std::to_string(block.width));
    }
    const double ratio = setup.option("mlp_ratio", 4.0, "The MLP's width over a token's", sl::between(1, 64));
    // Rounded down as in timm, but a ratio that was computed from two widths must give the second back.
    block.hidden = static_cast<int64_t>(ratio * static_cast<double>(block.width) + 1e-6);
    block.epsilon = setup.option("epsilon", weights.epsilon, "Of the layer norms", sl::above(0));
    block.layer_scale =
        setup.option("layer_scale", weights.has_layer_scale ? 1.0 : 0.0,
                     "The start of a trained factor on each residual branch; 0 for none", sl::at_least(0));
    if (weights.has_layer_scale) {
      need_layer_scale(setup, block.layer_scale);
    }
    block.drop_path =
        setup.option("drop_path", 0.0, "The share of images that skip a branch of the last block",
                     {{"min", 0.0}, {"below", 1.0}});
  }

  void read_variants(const sl::Setup& setup, const VitHints& weights) {
    const std::map<std::string, sl::Activation> activations{{"gelu", sl::Activation::gelu},
                                                            {"quick_gelu", sl::Activation::quick_gelu},
                                                            {"tanh_gelu", sl::Activation::tanh_gelu},
                                                            {"silu", sl::Activation::silu}};
    const std::string activation = setup.option("activation", weights.activation.c_str(), "Of the MLP",
                                                sl::one_of({"gelu", "quick_gelu", "tanh_gelu", "silu"}));
    if (activation.empty()) {
      setup.refuse("activation",
                   "must be given, since the weights have no config that says which they were trained with: "
                   "OpenAI's CLIP has \"quick_gelu\", most other CLIPs \"gelu\", and SigLIP \"tanh_gelu\"");
    }
    block.activation = activations.at(activation);
    block.is_gated =
        setup.option("gated", false,
                     "Whether half of the MLP's hidden numbers gate the rest; with \"silu\", that is SwiGLU");
    if (block.is_gated && block.hidden % 2 != 0) {
      setup.refuse("mlp_ratio", "gives an odd width, which a gate cannot halve");
    }
    block.has_qk_norm =
        setup.option("qk_norm", false, "Whether each head's queries and keys pass a layer norm");
    block.has_qkv_bias = setup.option("qkv_bias", true, "Whether the queries, keys and values have a bias");
    has_pre_norm = setup.option(
        "pre_norm", false, "Whether a layer norm comes before the blocks, in place of the patches' bias");
  }

  void read_tokens(const sl::Setup& setup, const VitHints& weights) {
    const sl::Integers image = setup.image_size();
    patch = setup.option("patch", usual_patch(image), "The side of a token's patch", sl::between(1, 1024));
    const sl::Integers fitting{std::max<int64_t>(image[0] / patch, 1),
                               std::max<int64_t>(image[1] / patch, 1)};
    grid = setup.option("grid", fitting, "Rows and columns of the position embedding",
                        {{"min", 1}, {"max", 1024}, {"length", 2}});
    registers = setup.option("registers", 0, "Tokens that belong to no patch", sl::between(0, 1024));
    pool = setup.option("pool", weights.pool.c_str(),
                        "The features: the class token, the mean of the patches' tokens, both joined, or "
                        "SigLIP's pooling, which has no class token",
                        sl::one_of({"token", "mean", "both", "attention"}));
    const bool is_rotary =
        setup.option("positions", "learned",
                     "An embedding that is added, or DINOv3's rotation of the queries and keys",
                     sl::one_of({"learned", "rotary"})) == "rotary";
    const double base =
        setup.option("rotary_base", 100.0, "The longest period of rotary positions", sl::above(1));
    leading_positions = setup.option("leading_positions", leading_tokens(),
                                     "How many of the class token and the registers have a position",
                                     sl::between(0, static_cast<double>(leading_tokens())));
    antialiases = setup.option("antialias", weights.antialiases,
                               "Whether the position embedding is antialiased when it is resized");
    if (!is_rotary) {
      setup.mark_idle("rotary_base", "positions", "on learned positions");
      return;
    }
    rotary_base = base;
    for (const char* option : {"grid", "leading_positions", "antialias"}) {
      setup.mark_idle(option, "positions", "on rotary positions");
    }
    if (block.width / block.heads % 4 != 0) {
      setup.refuse("heads", "must leave each a multiple of 4 channels, for rotary positions");
    }
  }
};

}  // namespace encoders
