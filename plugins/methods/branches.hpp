// For methods that embed components of an image beside the whole.
#pragma once

#include <sidelight/plugin.hpp>

namespace branches {

/// A view and a backbone for each of the manifest's components. Declares the option `backbones`, and before
/// the components' views those of the whole image, which are Step::view(0) and on.
/// Create it after the method's first encoder.
class ComponentEncoders {
 public:
  ComponentEncoders(const sl::Setup& setup, const std::vector<std::string>& whole_views)
      : components_(setup.components()) {
    for (const std::string& name : whole_views) {
      setup.view(name);
    }
    const bool is_shared = read_sharing(setup);
    for (const sl::Component& component : components_) {
      sl::ViewKind kind;
      kind.component = component.name;
      setup.view(view_name(component), {}, kind);
      const sl::Attributes traits{{"channels", component.channels}};
      if (!is_shared) {
        encoders_.push_back(place(setup, encoders_.size()).encoder("encoder", traits));
      } else if (encoders_.empty()) {
        encoders_.push_back(setup.encoder("component_encoder", traits));
      } else {
        encoders_.push_back(encoders_[0]);
      }
    }
  }

  size_t size() const { return components_.size(); }
  int64_t width() const { return encoders_[0].width(); }
  /// Where the modules of one component belong: `components.NAME`.
  sl::Setup place(const sl::Setup& setup, size_t index) const {
    return setup.child("components." + components_.at(index).name);
  }

  /// The features of one component's view.
  sl::Tensor operator()(const sl::Step& step, size_t index) const {
    return encoders_.at(index)(step.views(view_name(components_[index])).at(0));
  }

 private:
  /// The prefix keeps a component called "first" or "size" apart from the other keys of [views].
  static std::string view_name(const sl::Component& component) { return "component_" + component.name; }

  bool read_sharing(const sl::Setup& setup) const {
    const auto all_have = [&](int64_t channels) {
      return std::all_of(components_.begin(), components_.end(),
                         [&](const sl::Component& component) { return component.channels == channels; });
    };
    const bool is_shared = setup.option("backbones", size() > 1 && all_have(1) ? "shared" : "separate",
                                        "Whether the components share one backbone; single channels do",
                                        sl::one_of({"shared", "separate"})) == "shared";
    if (is_shared && !all_have(components_[0].channels)) {
      setup.refuse("backbones",
                   "is \"shared\", but the components differ in their channels; use \"separate\"");
    }
    return is_shared;
  }

  std::vector<sl::Component> components_;
  std::vector<sl::Encoder> encoders_;
};

/// Pulls pairs of embeddings together without collapse, by VICReg or InfoNCE. Declares the option `loss`, and
/// the chosen loss's own.
class BranchLoss {
 public:
  using Pairs = std::vector<std::pair<sl::Tensor, sl::Tensor>>;

  explicit BranchLoss(const sl::Setup& setup)
      : is_vicreg_(setup.option("loss", "vicreg", "What compares the branches",
                                sl::one_of({"vicreg", "infonce"})) == "vicreg") {
    if (is_vicreg_) {
      invariance_ =
          setup.option("invariance", 25.0, "Weight of each pair's squared difference", sl::at_least(0));
      variance_ = setup.option("variance", 25.0, "Weight of each branch's variance term", sl::at_least(0));
      covariance_ =
          setup.option("covariance", 1.0, "Weight of each branch's covariance term", sl::at_least(0));
      setup.mark_idle("temperature", "loss", "on VICReg");
    } else {
      for (const char* weight : {"invariance", "variance", "covariance"}) {
        setup.mark_idle(weight, "loss", "on InfoNCE");
      }
      temperature_ = setup.option("temperature", 0.5, "Divides the similarities", sl::at_least(1e-3));
    }
  }

  /// Adds the loss of the given pairs, which may be parts of the branches.
  void add_pairs(const sl::Step& step, const sl::Tensors& branches, const Pairs& pairs) const {
    add(step, branches, pairs, invariance_);
  }

  /// Pairs each branch with every other. VICReg counts each pair in both orders.
  void add_all_pairs(const sl::Step& step, const sl::Tensors& branches) const {
    Pairs pairs;
    for (size_t first = 0; first < branches.size(); ++first) {
      for (size_t second = first + 1; second < branches.size(); ++second) {
        pairs.emplace_back(branches[first], branches[second]);
      }
    }
    add(step, branches, pairs, 2 * invariance_);
  }

 private:
  void add(const sl::Step& step, const sl::Tensors& branches, const Pairs& pairs, double invariance) const {
    const sl::Tensor zero = full(branches.at(0), {}, 0);
    sl::Tensor apart = zero;
    for (const auto& [a, b] : pairs) {
      apart = apart + (is_vicreg_ ? mean(square(a - b)) : info_nce(a, b, temperature_));
    }
    if (!is_vicreg_) {
      step.loss("contrast", apart);
      return;
    }
    sl::Spread total{zero, zero};
    for (const sl::Tensor& branch : branches) {
      const sl::Spread spread = spread_penalties(branch, false, 1e-5);
      total = {total.variance + spread.variance, total.covariance + spread.covariance};
    }
    step.loss("invariance", invariance * apart);
    step.loss("variance", variance_ * total.variance);
    step.loss("covariance", covariance_ * total.covariance);
  }

  bool is_vicreg_;
  double invariance_ = 0;
  double variance_ = 0;
  double covariance_ = 0;
  double temperature_ = 1;
};

/// The views and optimiser of "Divide and Conquer Self-Supervised Learning for High-Content Imaging": crops
/// mild enough that the branches still see the same thing, and no preferred orientation.
inline void suggest_branch_recipe(const sl::Setup& setup) {
  setup.suggest("views", {{"crop", "sides"},
                          {"crop_scale", sl::Numbers{0.75, 1}},
                          {"interpolation", "bilinear"},
                          {"flip_vertical", 0.5},
                          {"jitter_strength", sl::Numbers{0.4, 0.4, 0.4, 0.1}},
                          {"grayscale", 0.0}});
  setup.suggest("optimiser",
                {{"name", "adam"}, {"learning_rate", 1e-4}, {"warmup", 0.1}, {"start_factor", 0.0}});
}

}  // namespace branches
