#include <sidelight/plugin.hpp>

namespace {

/// Images to [batch, patches, the values of one patch].
sl::Tensor cut_into_patches(const sl::Tensor& images, int64_t patch) {
  const int64_t line = patch * images.size(3);
  const auto strips = reshape(images, {-1, patch, images.size(2) / patch, line});
  return reshape(permute(strips, {0, 2, 1, 3}), {images.size(0), -1, patch * line});
}

/// With the unbiased variance, as in the authors' code.
sl::Tensor standardise_patches(const sl::Tensor& patches) {
  const auto centred = patches - mean(patches, -1, true);
  const auto divisor = static_cast<double>(std::max<int64_t>(patches.size(-1) - 1, 1));
  return centred / sqrt(sum(square(centred), -1, true) / divisor + 1e-6);
}

sl::TransformerStyle read_decoder_style(const sl::Setup& setup) {
  const int64_t width = setup.option("decoder_width", 512, "Of the decoder's tokens", sl::between(4, 8192));
  const int64_t heads =
      setup.option("decoder_heads", std::max<int64_t>(width / 32, 1), "Attention heads", sl::between(1, 256));
  if (width % 4 != 0 || width % heads != 0) {
    setup.refuse("decoder_width",
                 "must be a multiple of 4 and of method.decoder_heads, which is " + std::to_string(heads));
  }
  return {width, heads, 4 * width};
}

/// Predicts every patch from the encoder's outputs for the visible ones.
struct Decoder {
  sl::TransformerStyle style;
  sl::Linear embed;
  sl::Parameter mask_token;
  std::vector<sl::TransformerBlock> blocks;
  sl::LayerNorm norm;
  sl::Linear predict;

  Decoder(const sl::Setup& setup, int64_t inputs, int64_t outputs)
      : style(read_decoder_style(setup)),
        embed(setup.child("embed"), inputs, style.width),
        mask_token(setup.parameter("mask_token", {style.width}, sl::init::normal(0.02))),
        norm(setup.child("norm"), style.width),
        predict(setup.child("predict"), style.width, outputs) {
    const int64_t depth = setup.option("decoder_depth", 8, "Blocks in the decoder", sl::between(1, 64));
    for (int64_t index = 0; index < depth; ++index) {
      blocks.emplace_back(setup.child("blocks." + std::to_string(index)), style);
    }
  }

  sl::Tensor operator()(const sl::Tensor& features, const sl::Tensor& tokens, const sl::Tensor& visible,
                        int64_t rows, int64_t columns) const {
    const int64_t batch = tokens.size(0);
    const int64_t patches = rows * columns;
    const auto placed = scatter_add(embed(tokens), 1, reshape(visible, {batch, -1, 1}), patches);
    const auto filled = placed + (1 - token_flags(visible, patches)) * mask_token;
    const auto summary = reshape(embed(features), {batch, 1, -1});
    auto x = sl::concat({summary, filled + sine_positions(filled, rows, columns, style.width)}, 1);
    for (const sl::TransformerBlock& block : blocks) {
      x = block(x);
    }
    return predict(norm(slice(x, 1, 1, 1 + patches)));
  }
};

int64_t need_patch(const sl::Setup& setup, const sl::Encoder& encoder) {
  if (encoder.patch_size() == 0) {
    setup.refuse("plugin",
                 "is mae, but masking needs an encoder with tokens; set encoder.plugin to one, such as vit");
  }
  return encoder.patch_size();
}

/// "Masked Autoencoders Are Scalable Vision Learners": encode a few patches of each image, and reconstruct
/// the others.
struct Mae : sl::Method {
  sl::Encoder encoder;
  int64_t patch;
  Decoder decoder;
  double mask;
  bool standardises_patches;

  explicit Mae(sl::Setup& setup)
      : encoder(setup.encoder()),
        patch(need_patch(setup, encoder)),
        decoder(setup.child("decoder"), encoder.token_width(), patch * patch * setup.channels()),
        mask(setup.option("mask", 0.75, "Share of each image's patches to hide", sl::between(0.01, 0.99))),
        standardises_patches(
            setup.option("standardise_patches", true, "Whether each target patch is standardised")) {
    setup.view("first", {{"crop_scale", {0.2, 1}}, {"jitter", 0.0}, {"grayscale", 0.0}});
    setup.suggest("optimiser", {{"name", "adamw"},
                                {"learning_rate", 1.5e-4},
                                {"weight_decay", 0.05},
                                {"exclude_1d", true},
                                {"betas", {0.9, 0.95}}});
  }

  void step(sl::Step& step) override {
    const auto images = step.view(0);
    const int64_t patches = encoder.patch_count(images);
    const int64_t kept = sl::unmasked_count(patches, mask);
    if (kept == patches) {
      throw sl::Error(
          "a view of one patch leaves none to hide; raise views.size or lower the encoder's patch");
    }
    const auto visible = sl::TokenMask::keeping(step.choose(images.size(0), kept, patches));
    const auto encoded = encoder.outputs(images, visible);
    step.publish("embedding", {encoded.features()});

    // Where the features join the class token with more, the class token comes first.
    const auto summary = slice(encoded.features(), 1, 0, encoder.token_width());
    const auto predicted =
        decoder(summary, encoded.tokens(), visible.keep, images.size(1) / patch, images.size(2) / patch);
    const auto pixels = cut_into_patches(images, patch);
    const auto errors =
        mean(square(predicted - (standardises_patches ? standardise_patches(pixels) : pixels)), 2, true);
    const auto hidden = 1 - token_flags(visible.keep, patches);
    step.loss("reconstruction",
              sum(errors * hidden) / static_cast<double>(images.size(0) * (patches - kept)));
  }
};

}  // namespace

SIDELIGHT_METHOD("mae", Mae)
