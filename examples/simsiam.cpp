// SimSiam, from "Exploring Simple Siamese Representation Learning".
#include <sidelight/plugin.hpp>

namespace {

/// An MLP whose output is batch-normalised too. As in the authors' code, that last norm has no trained scale
/// or shift. Only the encoder is evaluated, so it needs no running statistics either.
class Projector : public sl::Module {
 public:
  Projector(const sl::Setup& setup, int64_t inputs, const sl::Integers& widths)
      : Module(setup), layers_(setup, inputs, widths, sl::MlpStyle().without_last_bias()) {}

 private:
  sl::Tensor forward(const sl::Tensor& features) const override { return standardise(layers_(features)); }

  sl::Mlp layers_;
};

/// The target gets no gradient. Nothing else keeps the embeddings from collapsing to a constant.
sl::Tensor negative_cosine(const sl::Tensor& prediction, const sl::Tensor& target) {
  return -mean(sum(unit(prediction) * unit(stop_gradient(target)), -1));
}

/// The paper's ImageNet recipe, at a batch of 256.
void suggest_recipe(const sl::Setup& setup, const sl::Mlp& predictor) {
  setup.suggest(
      "optimiser",
      {{"name", "sgd"}, {"learning_rate", 0.05}, {"momentum", 0.9}, {"weight_decay", 1e-4}, {"warmup", 0.0}});
  // The predictor must keep up with the embeddings, so its rate does not decay.
  setup.group("predictor", predictor, {{"schedule", "constant"}});

  setup.suggest(
      "views",
      {{"crop_scale", {0.2, 1.0}}, {"jitter_strength", sl::Numbers{0.4, 0.4, 0.4, 0.1}}, {"blur", 0.5}});
}

/// Each view's embedding predicts that of the other view, through the same network.
class SimSiam : public sl::Method {
 public:
  explicit SimSiam(sl::Setup& setup)
      : widths_(setup.option("projector", {2048, 2048, 2048}, "Layer widths", sl::between(1, 65536))),
        encoder_(setup.encoder()),
        projector_(setup.child("projector"), encoder_.width(), widths_),
        predictor_(setup.child("predictor"), widths_.back(),
                   {setup.option("bottleneck", 512, "The predictor's hidden width", sl::between(1, 65536)),
                    widths_.back()}) {
    suggest_recipe(setup, predictor_);
  }

  void step(sl::Step& step) override {
    const sl::Tensor first = projector_(encoder_(step.view(0)));
    const sl::Tensor second = projector_(encoder_(step.view(1)));
    step.publish("embedding", {first, second});

    const sl::Tensor first_to_second = negative_cosine(predictor_(first), second);
    const sl::Tensor second_to_first = negative_cosine(predictor_(second), first);
    step.loss("negative_cosine", (first_to_second + second_to_first) / 2);
  }

 private:
  sl::Integers widths_;
  sl::Encoder encoder_;
  Projector projector_;
  sl::Mlp predictor_;
};

}  // namespace

SIDELIGHT_METHOD("simsiam", SimSiam)
