#include <sidelight/plugin.hpp>

#include "../head_width.hpp"

namespace {

/// "Barlow Twins: Self-Supervised Learning via Redundancy Reduction": drive the cross-correlation of two
/// views' embeddings to the identity.
struct BarlowTwins : sl::Method {
  sl::Encoder encoder;
  sl::Mlp projector;
  double scale;
  double off_diagonal;

  explicit BarlowTwins(sl::Setup& setup)
      : encoder(setup.encoder()),
        projector(setup.child("projector"), encoder.width(),
                  setup.option("projector", sl::Integers(3, methods::head_width(setup)),
                               "Layer widths; by default they follow the batch", sl::between(1, 65536))),
        scale(setup.option("scale", 0.1, "Factor on the whole loss", sl::above(0))),
        off_diagonal(setup.option("off_diagonal", 0.0051, "Weight of the redundancy term", sl::at_least(0))) {
    setup.suggest("views.second", {{"solarize", 0.2}});
  }

  void step(sl::Step& step) override {
    const auto z1 = projector(encoder(step.view(0)));
    const auto z2 = projector(encoder(step.view(1)));
    step.publish("embedding", {z1, z2});

    const auto rows = static_cast<double>(z1.size(0));
    const auto correlation = column_products(standardise(z1) / rows, standardise(z2));
    step.loss("invariance", scale * sum(square(correlation.diagonal - 1)));
    step.loss("redundancy", scale * off_diagonal * correlation.off_diagonal_squares);
  }
};

}  // namespace

SIDELIGHT_METHOD("barlow_twins", BarlowTwins)
