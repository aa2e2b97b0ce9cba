#include <sidelight/plugin.hpp>

#include "../head_width.hpp"

namespace {

sl::Schedule declare_momentum(const sl::Setup& setup) {
  const double start =
      setup.option("momentum", 0.99, "The teacher's momentum at the start", sl::between(0, 1));
  return setup.schedule("momentum", [=](const sl::Progress& now) {
    return sl::cosine_ramp(start, 1, now.step, now.total_steps);
  });
}

/// The predictor ends at the embedding's width.
sl::Integers predictor_widths(const sl::Setup& setup, int64_t embedding) {
  return {setup.option("predictor", 2 * methods::head_width(setup), "Width of the predictor's hidden layer",
                       sl::between(1, 65536)),
          embedding};
}

sl::Tensor cosine_distance(const sl::Tensor& a, const sl::Tensor& b) {
  return 2 - 2 * mean(sum(unit(a) * unit(b), 1));
}

/// "Bootstrap Your Own Latent": from one view, predict a slowly moving teacher's embedding of the other.
struct Byol : sl::Method {
  sl::Encoder encoder;
  sl::Integers widths;
  sl::Mlp projector;
  sl::Mlp predictor;
  sl::Teacher teacher;

  explicit Byol(sl::Setup& setup)
      : encoder(setup.encoder()),
        widths(setup.option("projector", sl::Integers{2 * methods::head_width(setup), 256},
                            "Layer widths; by default they follow the batch", sl::between(1, 65536))),
        projector(setup.child("projector"), encoder.width(), widths),
        predictor(setup.child("predictor"), widths.back(), predictor_widths(setup, widths.back())),
        teacher(setup.teacher("teacher", declare_momentum(setup), encoder, projector)) {
    setup.suggest("views.second", {{"solarize", 0.2}});
  }

  void step(sl::Step& step) override {
    const auto embed = [&](size_t view) { return projector(encoder(step.view(view))); };
    // First, so that the teacher's activations are gone before the student's pile up.
    const auto target1 = teacher(embed, 0);
    const auto target2 = teacher(embed, 1);
    const auto z1 = embed(0);
    const auto z2 = embed(1);
    step.publish("embedding", {z1, z2});

    const auto prediction1 = predictor(z1);
    const auto prediction2 = predictor(z2);
    step.loss("prediction", cosine_distance(prediction1, target2) + cosine_distance(prediction2, target1));
  }
};

}  // namespace

SIDELIGHT_METHOD("byol", Byol)
