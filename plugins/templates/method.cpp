#include <sidelight/plugin.hpp>

namespace {

/// Each view's embedding must pick out that of the other view of the same image.
struct PluginName : sl::Method {
  sl::Encoder encoder;
  sl::Mlp projector;
  double temperature;

  // Each option is a key of the manifest's [method] table.
  explicit PluginName(sl::Setup& setup)
      : encoder(setup.encoder()),
        projector(setup.child("projector"), encoder.width(),
                  setup.option("projector", {256, 64}, "Layer widths", sl::at_least(1))),
        temperature(setup.option("temperature", 0.2, "Divides the similarities", sl::above(0))) {}

  // This is traced once and then replayed: tensors have shapes here, but no values to read.
  void step(sl::Step& step) override {
    const auto z1 = projector(encoder(step.view(0)));
    const auto z2 = projector(encoder(step.view(1)));
    // Regularizers, such as side information, act on this.
    step.publish("embedding", {z1, z2});

    const auto logits = matmul(unit(z1), transpose(unit(z2))) / temperature;
    step.loss("contrast", -mean(diagonal(log_softmax(logits))));
  }
};

}  // namespace

SIDELIGHT_METHOD("plugin_name", PluginName)
