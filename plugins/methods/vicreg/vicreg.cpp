#include <sidelight/plugin.hpp>

#include "../head_width.hpp"

namespace {

/// "VICReg: Variance-Invariance-Covariance Regularization for Self-Supervised Learning": pull two views'
/// embeddings together, while each keeps its columns spread out and uncorrelated.
struct VicReg : sl::Method {
  sl::Encoder encoder;
  sl::Mlp projector;
  double invariance;
  double variance;
  double covariance;
  bool is_unbiased;
  double epsilon;

  explicit VicReg(sl::Setup& setup)
      : encoder(setup.encoder()),
        projector(setup.child("projector"), encoder.width(),
                  setup.option("projector", sl::Integers(3, methods::head_width(setup)),
                               "Layer widths; by default they follow the batch", sl::between(1, 65536))),
        invariance(
            setup.option("invariance", 25.0, "Weight of the views' squared difference", sl::at_least(0))),
        variance(setup.option("variance", 25.0, "Weight of each view's variance term", sl::at_least(0))),
        covariance(setup.option("covariance", 1.0, "Weight of each view's covariance term", sl::at_least(0))),
        is_unbiased(setup.option("unbiased", true, "Whether covariances divide by one less than the rows")),
        epsilon(setup.option("epsilon", 1e-4, "Added to each variance under its root", sl::above(0))) {
    setup.suggest("views", {{"crop_scale", {0.2, 1}}, {"solarize", 0.1}});
    // The loss already holds each column's scale in check, and side information gains more from the raw ones.
    setup.suggest("regularizer.side_information", {{"softmax_input", "raw"}});
  }

  void step(sl::Step& step) override {
    const auto z1 = projector(encoder(step.view(0)));
    const auto z2 = projector(encoder(step.view(1)));
    step.publish("embedding", {z1, z2});

    const auto first = spread_penalties(z1, is_unbiased, epsilon);
    const auto second = spread_penalties(z2, is_unbiased, epsilon);
    step.loss("invariance", invariance * mean(square(z1 - z2)));
    step.loss("variance", variance * (first.variance + second.variance));
    step.loss("covariance", covariance * (first.covariance + second.covariance));
  }
};

}  // namespace

SIDELIGHT_METHOD("vicreg", VicReg)
