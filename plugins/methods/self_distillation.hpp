// What DINO and DINOv2 share.
#pragma once

#include <sidelight/plugin.hpp>

namespace self_distillation {

inline sl::Schedule declare_momentum(const sl::Setup& setup) {
  const double start =
      setup.option("momentum", 0.996, "The teacher's momentum at the start", sl::between(0, 1));
  return setup.schedule("momentum", [=](const sl::Progress& now) {
    return sl::cosine_ramp(start, 1, now.step, now.total_steps);
  });
}

inline void declare_views(const sl::Setup& setup, int64_t patch) {
  sl::ViewKind local;
  local.count = setup.option("local_views", 0, "Small views that only the student sees", sl::between(0, 32));
  local.scale = 96.0 / 224;
  local.multiple = std::max<int64_t>(patch, 1);
  if (local.count > 0) {
    setup.suggest("views", {{"crop_scale", {0.4, 1}}});
  }
  setup.view("first");
  setup.view("second", {{"solarize", 0.2}});
  setup.view("local", {{"crop_scale", {0.05, 0.4}}}, local);
}

inline void suggest_recipe(const sl::Setup& setup) {
  setup.waive_falling_loss("centring makes its targets less sharp at first");
  setup.suggest("optimiser", {{"name", "adamw"},
                              {"learning_rate", 5e-4},
                              {"weight_decay", 0.04},
                              {"exclude_1d", true},
                              {"clip_norm", 3.0}});
  setup.suggest("optimiser.groups.prototypes", {{"match", "prototypes.*"}, {"frozen_epochs", 1.0}});
}

/// The host reports a collapse by these two. The sharpness is 0 if the targets are uniform, and 1 if each
/// names one prototype. The gain is 0 if the loss is that of a uniform guess, and 1 if there is none.
inline void log_signals(const sl::Step& step, const sl::Tensor& targets, const sl::Tensor& loss) {
  const double most_entropy = std::log(static_cast<double>(targets.size(1)));
  const auto entropy = -mean(sum(targets * log(clamp(targets, 1e-30)), 1));
  step.log("target_sharpness", 1 - entropy / most_entropy);
  step.log("prediction_gain", 1 - loss / most_entropy);
}

/// Each view's logits must predict the targets of the other large views. The two large views come first.
inline sl::Tensor cross_view_loss(const sl::Tensors& logits, const sl::Tensors& targets) {
  auto total = full(targets[0], {}, 0);
  for (size_t view = 0; view < logits.size(); ++view) {
    const auto others = view < targets.size() ? targets[1 - view] : targets[0] + targets[1];
    total = total + soft_cross_entropy(logits[view], others);
  }
  return total / static_cast<double>(targets.size() * (logits.size() - 1));
}

}  // namespace self_distillation
