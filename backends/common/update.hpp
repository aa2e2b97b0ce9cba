// One element of an optimiser step. The coefficients are worked out once for each parameter.
#pragma once

#include <cmath>

#include "common/formula.hpp"

namespace sidelight::common {

/// SGD and LARS.
struct MomentumStep {
  float rate;
  float momentum;
  float gradient_scale;
  float decay;
  float trust_ratio = 1;

  /// Turns an SGD step into a LARS step. The gradient's norm is the one before gradient_scale.
  SIDELIGHT_FORMULA void adapt(double trust, bool clip, double weight_norm, double gradient_norm) {
    const double scaled_norm = gradient_norm * gradient_scale;
    if (weight_norm == 0 || scaled_norm == 0) {
      decay = 0;
      return;
    }
    double ratio = trust * weight_norm / (scaled_norm + decay * weight_norm + 1e-8);
    if (clip) {
      ratio = ratio >= rate ? 1 : ratio / rate;
    }
    trust_ratio = static_cast<float>(ratio);
  }

  struct Element {
    float weight;
    float velocity;
  };

  SIDELIGHT_FORMULA Element operator()(float gradient, Element old) const {
    const float velocity =
        momentum * old.velocity + trust_ratio * (gradient * gradient_scale + decay * old.weight);
    return {old.weight - rate * velocity, velocity};
  }
};

struct AdamSettings {
  double beta1;
  double beta2;
  double epsilon;
  bool is_decoupled;
};

/// Adam and AdamW.
class AdamStep {
 public:
  SIDELIGHT_FORMULA AdamStep(const AdamSettings& settings, double decay, double rate, float gradient_scale,
                             double updates)
      : gradient_scale_(gradient_scale),
        coupled_decay_(static_cast<float>(settings.is_decoupled ? 0 : decay)),
        shrink_(static_cast<float>(settings.is_decoupled ? 1 - rate * decay : 1)),
        first_blend_(static_cast<float>(1 - settings.beta1)),
        second_blend_(static_cast<float>(1 - settings.beta2)),
        corrected_rate_(static_cast<float>(rate / (1 - pow(settings.beta1, updates)))),
        second_correction_(static_cast<float>(1 / sqrt(1 - pow(settings.beta2, updates)))),
        epsilon_(static_cast<float>(settings.epsilon)) {}

  struct Element {
    float weight;
    float first;
    float second;
  };

  SIDELIGHT_FORMULA Element operator()(float gradient, Element old) const {
    const float direction = gradient * gradient_scale_ + coupled_decay_ * old.weight;
    const float first = old.first + first_blend_ * (direction - old.first);
    const float second = old.second + second_blend_ * (direction * direction - old.second);
    const float change = corrected_rate_ * first / (sqrtf(second) * second_correction_ + epsilon_);
    return {old.weight * shrink_ - change, first, second};
  }

 private:
  float gradient_scale_;
  float coupled_decay_;
  float shrink_;
  float first_blend_;
  float second_blend_;
  float corrected_rate_;
  float second_correction_;
  float epsilon_;
};

}  // namespace sidelight::common
