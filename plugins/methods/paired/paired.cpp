#include "../branches.hpp"

namespace {

/// The paired baseline of "Divide and Conquer Self-Supervised Learning for High-Content Imaging": pull the
/// embeddings of an image and of one component together, each from weights of its own.
struct Paired : sl::Method {
  sl::Encoder encoder;
  branches::ComponentEncoders component;
  sl::Integers widths;
  sl::Mlp projector;
  sl::Mlp component_projector;
  branches::BranchLoss loss;

  explicit Paired(sl::Setup& setup)
      : encoder(setup.encoder()),
        component(setup, {"first"}),
        widths(setup.option("projector", {8192, 8192, 8192}, "Layer widths", sl::between(1, 65536))),
        projector(setup.child("projector"), encoder.width(), widths),
        component_projector(component.place(setup, 0).child("projector"), component.width(), widths),
        loss(setup) {
    if (component.size() != 1) {
      setup.refuse("plugin", "is paired, which takes one component; keep one, or use sigma_je or splicer");
    }
    branches::suggest_branch_recipe(setup);
  }

  void step(sl::Step& step) override {
    const auto whole = projector(encoder(step.view(0)));
    step.publish("embedding", {whole});
    loss.add_all_pairs(step, {whole, component_projector(component(step, 0))});
  }
};

}  // namespace

SIDELIGHT_METHOD("paired", Paired)
