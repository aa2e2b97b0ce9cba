#include <sidelight/plugin.hpp>

#include "../head_width.hpp"
#include "../self_distillation.hpp"

namespace {

/// One head takes both its tokens and its features.
sl::Encoder encoder_with_tokens(const sl::Setup& setup) {
  const sl::Encoder encoder = setup.encoder();
  if (encoder.patch_size() == 0) {
    setup.refuse("plugin",
                 "is dinov2, but masking needs an encoder with tokens, such as vit; use that, or dino");
  }
  if (encoder.token_width() != encoder.width()) {
    setup.refuse("plugin", "is dinov2, which needs features as wide as a token; change encoder.pool");
  }
  return encoder;
}

/// The regularizer of "Spreading vectors for similarity search": minus the logarithm of each row's distance
/// to its nearest neighbour, on the unit sphere.
sl::Tensor koleo(const sl::Tensor& features) {
  const auto directions = unit(features);
  // Around their mean, since the cosines of nearly equal features all round to 1.
  const auto centred = stop_gradient(directions - mean(directions, 0));
  const auto nearness = 2 * matmul(centred, transpose(centred)) - sum(square(centred), 1);
  const auto nearest = top_k(nearness - 20 * identity(nearness, nearness.size(0)), 1).indices;
  const auto gaps = directions - gather(directions, 0, nearest);
  return -mean(log(sum(square(gaps), 1) + 1e-16)) / 2;
}

/// "DINOv2: Learning Robust Visual Features without Supervision": DINO's loss on whole views, the same on
/// patches that the student cannot see, and a term that spreads the features.
struct DinoV2 : sl::Method {
  sl::Encoder encoder;
  sl::Integers widths;
  sl::Mlp projector;
  sl::Prototypes prototypes;
  sl::Teacher teacher;
  sl::Parameter mask_token;
  double mask;
  double temperature;
  double teacher_temperature;
  double patch_weight;
  double koleo_weight;

  explicit DinoV2(sl::Setup& setup)
      : encoder(encoder_with_tokens(setup)),
        widths(setup.option("projector", methods::bottleneck_head(setup),
                            "Layer widths; by default they follow the batch", sl::between(1, 65536))),
        projector(setup.child("projector"), encoder.width(), widths,
                  sl::MlpStyle().transformer_head().without_norm()),
        prototypes(setup.child("prototypes"), widths.back(),
                   setup.option("prototypes", 4096, "Their number", sl::between(2, 1 << 20))),
        teacher(setup.teacher("teacher", self_distillation::declare_momentum(setup), encoder, projector,
                              prototypes)),
        mask_token(setup.parameter("mask_token", {encoder.width()}, sl::init::constant(0))),
        mask(setup.option("mask", 0.3, "Share of the second view's patches that the student cannot see",
                          sl::between(0.01, 0.99))),
        temperature(setup.option("temperature", 0.1, "Divides the student's logits", sl::at_least(1e-3))),
        teacher_temperature(
            setup.option("teacher_temperature", 0.04, "Divides the teacher's", sl::at_least(0.02))),
        patch_weight(setup.option("patches", 1.0, "Weight of the masked patches' term", sl::at_least(0))),
        koleo_weight(
            setup.option("koleo", 0.1, "Weight of the term that spreads the features", sl::at_least(0))) {
    self_distillation::declare_views(setup, encoder.patch_size());
    self_distillation::suggest_recipe(setup);
    setup.suggest("optimiser", {{"decay_end_factor", 10.0}});
  }

  /// Sinkhorn-Knopp centring. The logits are cosines, so their exponentials are bounded.
  sl::Tensor targets_of(const sl::Tensor& logits) const {
    return sinkhorn(exp(logits / teacher_temperature), 3);
  }

  sl::Tensor logits_of(const sl::Tensor& features) const { return prototypes(projector(features)); }

  /// The masked patches' tokens, as rows.
  static sl::Tensor hidden_tokens(const sl::EncoderOutputs& outputs, const sl::Tensor& hidden) {
    return reshape(pick_tokens(outputs.tokens(), hidden), {-1, outputs.tokens().size(2)});
  }

  void step(sl::Step& step) override {
    const int64_t rows = step.rows();
    const int64_t patches = encoder.patch_count(step.view(1));
    const auto hidden = step.choose(rows, sl::unmasked_count(patches, 1 - mask), patches);

    // The rows of both views, and then those of the masked patches.
    const auto taught = teacher([&] {
      const auto first = encoder(step.view(0));
      const auto second = encoder.outputs(step.view(1));
      return logits_of(sl::concat({first, second.features(), hidden_tokens(second, hidden)}, 0));
    });
    const sl::Tensors targets = split_rows(targets_of(slice(taught, 0, 0, 2 * rows)), rows);
    const auto patch_targets = targets_of(slice(taught, 0, 2 * rows, taught.size(0)));

    sl::Tensors features{encoder(step.view(0))};
    const auto masked = encoder.outputs(step.view(1), sl::TokenMask::replacing(hidden, mask_token));
    features.push_back(masked.features());
    for (const sl::Tensor& local : step.views("local")) {
      features.push_back(encoder(local));
    }

    sl::Tensors embeddings;
    sl::Tensors logits;
    for (const sl::Tensor& of_view : features) {
      embeddings.push_back(projector(of_view));
      logits.push_back(prototypes(embeddings.back()) / temperature);
    }
    step.publish("embedding", embeddings);
    const auto loss = self_distillation::cross_view_loss(logits, targets);
    self_distillation::log_signals(step, targets[0], loss);
    step.loss("distillation", loss);
    // The mean over both large views, of which one has no masked patch.
    step.loss("patches",
              patch_weight / 2 *
                  soft_cross_entropy(logits_of(hidden_tokens(masked, hidden)) / temperature, patch_targets));
    step.loss("koleo", koleo_weight * (koleo(features[0]) + koleo(features[1])));
  }
};

}  // namespace

SIDELIGHT_METHOD("dinov2", DinoV2)
