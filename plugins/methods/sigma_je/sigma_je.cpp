#include "../branches.hpp"

namespace {

branches::ComponentEncoders declare_components(const sl::Setup& setup) {
  setup.suggest("components.channel", {{"each_channel", true}});
  return {setup, {"first"}};
}

/// The joint embedding of many branches in "Divide and Conquer Self-Supervised Learning for High-Content
/// Imaging": pull the whole of an image's embedding towards that of each component.
struct SigmaJe : sl::Method {
  sl::Encoder encoder;
  branches::ComponentEncoders components;
  sl::Integers widths;
  sl::Mlp projector;
  std::vector<sl::Mlp> component_projectors;
  branches::BranchLoss loss;
  bool is_star;

  explicit SigmaJe(sl::Setup& setup)
      : encoder(setup.encoder()),
        components(declare_components(setup)),
        widths(setup.option("projector", {8192, 8192, 8192}, "Layer widths", sl::between(1, 65536))),
        projector(setup.child("projector"), encoder.width(), widths),
        loss(setup),
        is_star(setup.option("pairs", "star", "star: the image with each component; all: components too",
                             sl::one_of({"star", "all"})) == "star") {
    if (setup.option("shared_projector", false, "Whether the components share one projector")) {
      const sl::Mlp shared(setup.child("component_projector"), components.width(), widths);
      component_projectors.assign(components.size(), shared);
    }
    for (size_t index = component_projectors.size(); index < components.size(); ++index) {
      component_projectors.emplace_back(components.place(setup, index).child("projector"), components.width(),
                                        widths);
    }
    branches::suggest_branch_recipe(setup);
  }

  void step(sl::Step& step) override {
    const auto whole = projector(encoder(step.view(0)));
    step.publish("embedding", {whole});

    sl::Tensors branches{whole};
    branches::BranchLoss::Pairs star;
    for (size_t index = 0; index < components.size(); ++index) {
      branches.push_back(component_projectors[index](components(step, index)));
      star.emplace_back(whole, branches.back());
    }
    if (is_star) {
      loss.add_pairs(step, branches, star);
    } else {
      loss.add_all_pairs(step, branches);
    }
  }
};

}  // namespace

SIDELIGHT_METHOD("sigma_je", SigmaJe)
