// The weight γ. It is 0 for the first part of the run, and then rises linearly to its final value.
#pragma once

#include <sidelight/plugin.hpp>

#include <optional>

#include "automatic_gamma.hpp"

namespace side_information {

class Gamma {
 public:
  explicit Gamma(const sl::Setup& setup)
      : final_(setup.option_or_auto("gamma", "Weight of the divergence at the last step", sl::at_least(0))),
        automatic_(AutomaticGamma::declare(setup, !final_)),
        ramp_(declare_ramp(setup, final_ ? "gamma" : "gamma_ramp", final_.value_or(1))) {}

  /// γ · divergence. An automatic γ compares gradients with respect to `embedding`.
  sl::Tensor times(const sl::Tensor& divergence, const sl::Step& step, const sl::Tensors& embedding) const {
    if (!automatic_) {
      // With a γ of 0 the divergence is only logged, and the backward pass is that of a run without it.
      return ramp_ * (final_ == 0.0 ? stop_gradient(divergence) : divergence);
    }
    const sl::Tensor gamma = ramp_ * automatic_->update(step.base_loss(), divergence, embedding);
    step.log("gamma", gamma);
    return gamma * divergence;
  }

 private:
  static sl::Schedule declare_ramp(const sl::Setup& setup, const char* name, double top) {
    const double hold =
        setup.option("hold", 0.1, "Share of the run before gamma starts to rise", sl::between(0, 0.99));
    if (top == 0) {
      setup.mark_idle("hold", "gamma", "on a gamma of 0");
    }
    if (top > 0 && setup.side_rows() == 0) {
      setup.refuse("gamma", "is not 0, but batches have no side rows; add [data.side] with a ratio above 0");
    }
    return setup.schedule(name, [=](const sl::Progress& now) {
      const int64_t held = now.steps_in(hold);
      return sl::linear_ramp(0, top, now.step - held, now.total_steps - 1 - held);
    });
  }

  /// Nothing for "auto".
  std::optional<double> final_;
  std::optional<AutomaticGamma> automatic_;
  /// γ itself, or with "auto" a factor on it that rises from 0 to 1.
  sl::Schedule ramp_;
};

}  // namespace side_information
