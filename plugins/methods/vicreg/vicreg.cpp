#include <sidelight/plugin.hpp>

namespace {

sl::Tensor covariance_of(const sl::Tensor& z) {
  const auto centred = z - mean(z, 0);
  return matmul(transpose(centred), centred) / static_cast<double>(z.size(0) - 1);
}

/// How far the columns' deviations fall short of 1, on average.
sl::Tensor shortfall(const sl::Tensor& covariance) {
  return mean(relu(1 - sqrt(diagonal(covariance) + 1e-4)));
}

/// "VICReg: Variance-Invariance-Covariance Regularization for Self-Supervised Learning": pull two views'
/// embeddings together, while each keeps its columns spread out and uncorrelated.
struct VicReg : sl::Method {
  sl::Encoder encoder;
  sl::Mlp projector;
  double invariance;
  double variance;
  double covariance;

  explicit VicReg(sl::Setup& setup)
      : encoder(setup.encoder()),
        projector(setup.child("projector"), encoder.width(),
                  setup.option("projector", {2048, 2048, 2048}, "Layer widths", sl::between(1, 65536))),
        invariance(
            setup.option("invariance", 25.0, "Weight of the views' squared difference", sl::at_least(0))),
        variance(setup.option("variance", 25.0, "Weight of each view's variance term", sl::at_least(0))),
        covariance(
            setup.option("covariance", 1.0, "Weight of each view's covariance term", sl::at_least(0))) {
    setup.suggest("views", {{"crop_scale", sl::Numbers{0.2, 1}}, {"solarize", 0.1}});
    setup.suggest("optimiser", {{"name", "lars"}, {"learning_rate", 0.3}, {"weight_decay", 1e-4}});
  }

  void step(sl::Step& step) override {
    const auto z1 = projector(encoder(step.view(0)));
    const auto z2 = projector(encoder(step.view(1)));
    step.publish("embedding", {z1, z2});

    const auto k1 = covariance_of(z1);
    const auto k2 = covariance_of(z2);
    const auto width = static_cast<double>(z1.size(1));
    step.loss("invariance", invariance * mean(square(z1 - z2)));
    step.loss("variance", variance * (shortfall(k1) + shortfall(k2)));
    step.loss("covariance", covariance / width * (off_diagonal_squares(k1) + off_diagonal_squares(k2)));
  }
};

}  // namespace

SIDELIGHT_METHOD("vicreg", VicReg)
