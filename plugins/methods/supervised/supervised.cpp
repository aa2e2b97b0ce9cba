#include <sidelight/plugin.hpp>

namespace {

/// The supervised baseline: a linear layer on the features, trained on the main set's labels.
struct Supervised : sl::Method {
  sl::Encoder encoder;
  sl::Linear classifier;

  explicit Supervised(sl::Setup& setup)
      : encoder(setup.encoder()), classifier(setup.child("classifier"), encoder.width(), setup.classes()) {
    setup.view("first", {{"crop_scale", {0.5, 1}}, {"jitter", 0.0}, {"grayscale", 0.0}});
    // The labels already say what matters, and the usual balance would drown them.
    setup.suggest("regularizer.side_information", {{"balance", 3.0}});
  }

  void step(sl::Step& step) override {
    const auto features = encoder(step.view(0));
    // Not the logits: side images belong to no class, and could stand apart there only by taking one.
    step.publish("embedding", {features});
    step.loss("classification",
              cross_entropy(classifier(slice(features, 0, 0, step.main_rows())), step.labels()));
  }
};

}  // namespace

SIDELIGHT_METHOD("supervised", Supervised)
