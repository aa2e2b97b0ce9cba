#include "../branches.hpp"

namespace {

/// "TriDeNT: Triple Deep Network Training for Privileged Knowledge Distillation in Histopathology": pull
/// together two views of an image, which share their weights, and one component, which has its own.
struct Trident : sl::Method {
  sl::Encoder encoder;
  branches::ComponentEncoders component;
  sl::Integers widths;
  sl::Mlp projector;
  sl::Mlp component_projector;
  branches::BranchLoss loss;

  explicit Trident(sl::Setup& setup)
      : encoder(setup.encoder()),
        component(setup, {"first", "second"}),
        widths(setup.option("projector", {8192, 8192, 8192}, "Layer widths", sl::between(1, 65536))),
        projector(setup.child("projector"), encoder.width(), widths),
        component_projector(component.place(setup, 0).child("projector"), component.width(), widths),
        loss(setup) {
    if (component.size() != 1) {
      setup.refuse("plugin", "is trident, which takes one component; keep one, or use sigma_je or splicer");
    }
    branches::suggest_branch_recipe(setup);
  }

  void step(sl::Step& step) override {
    const auto z1 = projector(encoder(step.view(0)));
    const auto z2 = projector(encoder(step.view(1)));
    step.publish("embedding", {z1, z2});
    loss.add_all_pairs(step, {z1, z2, component_projector(component(step, 0))});
  }
};

}  // namespace

SIDELIGHT_METHOD("trident", Trident)
