#include <sidelight/plugin.hpp>

#include "../head_width.hpp"

namespace {

sl::Schedule declare_momentum(const sl::Setup& setup) {
  const double start =
      setup.option("momentum", 0.996, "The teacher's momentum at the start", sl::between(0, 1));
  // It would reach 1 only after a run a quarter longer.
  return setup.schedule("momentum", [=](const sl::Progress& now) {
    return sl::linear_ramp(start, 1, 4 * now.step, 5 * now.total_steps);
  });
}

double read_mask(const sl::Setup& setup, const sl::Encoder& encoder) {
  const bool has_tokens = encoder.patch_size() > 0;
  const double mask = setup.option("mask", has_tokens ? 0.75 : 0.0,
                                   "Share of the global anchor's patches to drop", sl::between(0, 0.99));
  if (mask > 0 && !has_tokens) {
    setup.refuse("mask", "is above 0, but masking needs an encoder with tokens, such as vit; set it to 0");
  }
  return mask;
}

void declare_views(const sl::Setup& setup, int64_t patch) {
  setup.suggest("views", {{"crop_scale", {0.5, 1}}, {"jitter_strength", sl::Numbers{0.4, 0.4, 0.4, 0.1}}});
  setup.view("target");
  setup.view("anchor");
  sl::ViewKind focal;
  focal.count = setup.option("focal_views", 6, "Small, unmasked anchors of each image", sl::between(0, 32));
  focal.scale = 96.0 / 224;
  focal.multiple = std::max<int64_t>(patch, 1);
  setup.view("focal", {{"crop_scale", {0.1, 0.5}}}, focal);
}

/// "Masked Siamese Networks for Label-Efficient Learning": masked and small views of an image must choose the
/// prototypes that a slowly moving teacher chooses for a large one.
struct Msn : sl::Method {
  sl::Encoder encoder;
  sl::Integers widths;
  sl::Mlp projector;
  sl::Prototypes prototypes;
  sl::Teacher teacher;
  double mask;
  double temperature;
  double sharpening;
  int64_t sinkhorn_rounds;
  double me_max;

  explicit Msn(sl::Setup& setup)
      : encoder(setup.encoder()),
        widths(setup.option("projector", methods::bottleneck_head(setup),
                            "Layer widths; by default they follow the batch", sl::between(1, 65536))),
        projector(setup.child("projector"), encoder.width(), widths, sl::MlpStyle().transformer_head()),
        prototypes(setup.child("prototypes"), widths.back(),
                   setup.option("prototypes", 1024, "Their number", sl::between(2, 1 << 20))),
        teacher(setup.teacher("teacher", declare_momentum(setup), encoder, projector)),
        mask(read_mask(setup, encoder)),
        temperature(setup.option("temperature", 0.1, "Divides the similarities", sl::at_least(1e-3))),
        sharpening(
            setup.option("sharpening", 0.25, "Factor on the targets' temperature", sl::between(0.01, 1))),
        sinkhorn_rounds(setup.option("sinkhorn", 3, "Rounds that even out the targets", sl::between(0, 100))),
        me_max(
            setup.option("me_max", 1.0, "Weight of the mean prediction's missing entropy", sl::at_least(0))) {
    declare_views(setup, encoder.patch_size());
    if (setup.option("evaluated", "student", "Whose encoder is evaluated and exported",
                     sl::one_of({"student", "teacher"})) == "teacher") {
      teacher.evaluate();
    }
    setup.suggest("optimiser", {{"name", "adamw"},
                                {"learning_rate", 1e-3},
                                {"weight_decay", 0.01},
                                {"exclude_1d", true},
                                {"clip_norm", 3.0}});
    setup.suggest("optimiser.groups.prototypes",
                  {{"match", "prototypes.*"}, {"weight_decay", 0.0}, {"clip", false}});
  }

  /// The same patches in every image of the batch.
  sl::TokenMask draw_mask(const sl::Step& step, const sl::Tensor& images) const {
    sl::TokenMask drawn;
    if (mask > 0) {
      const int64_t patches = encoder.patch_count(images);
      drawn.keep = step.choose(1, sl::unmasked_count(patches, mask), patches);
    }
    return drawn;
  }

  /// A run of the batch's rows for each anchor view.
  sl::Tensor embed_anchors(const sl::Step& step) const {
    const auto global = step.view(1);
    sl::Tensors embeddings{projector(encoder(global, draw_mask(step, global)))};
    if (const sl::Tensors focal = step.views("focal"); !focal.empty()) {
      embeddings.push_back(projector(encoder(concat(focal, 0))));
    }
    return concat(embeddings, 0);
  }

  void step(sl::Step& step) override {
    const auto target = teacher([&] { return projector(encoder(step.view(0))); });
    const auto sharpened = softmax(prototypes(target) / (temperature * sharpening));
    const auto targets = stop_gradient(sinkhorn(sharpened, sinkhorn_rounds));

    const auto anchors = embed_anchors(step);
    const auto logits = prototypes(anchors) / temperature;
    const auto predictions = softmax(logits);
    step.publish("embedding", {anchors});
    step.publish("anchor_probabilities", {predictions});
    step.publish("target_probabilities", {targets});

    const auto by_view = reshape(logits, {-1, targets.size(0), targets.size(1)});
    step.loss("prediction", soft_cross_entropy(by_view, targets));
    const auto usage = mean(predictions, 0);
    const double most_entropy = std::log(static_cast<double>(targets.size(1)));
    step.loss("me_max", me_max * (most_entropy + sum(usage * log(clamp(usage, 1e-30)))));
  }
};

}  // namespace

SIDELIGHT_METHOD("msn", Msn)
