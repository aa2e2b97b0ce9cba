#pragma once

#include <sidelight/schedules.hpp>

#include "host/settings.hpp"

namespace sidelight {

/// A linear warm-up from `start` to `peak`, then half a cosine down to `end`, or no change.
struct RateSchedule {
  double start = 0;
  double peak = 0;
  double end = 0;
  /// A share of the run.
  double warmup = 0;
  bool is_constant = false;

  double at(const sl::Progress& progress) const;
};

struct OptimiserSettings {
  enum class Kind { sgd, lars, adam, adamw };

  Kind kind = Kind::adamw;
  RateSchedule rate;
  double weight_decay = 0;
  /// Leaves biases and normalisation weights out of the decay, and out of LARS's scaling.
  bool exclude_1d = false;
  /// The joint norm that gradients are scaled down to; 0 for none.
  double clip_norm = 0;

  double momentum = 0.9;
  double trust = 0.02;
  bool clip_trust = true;

  sl::Numbers betas{0.9, 0.999};
  double epsilon = 1e-8;

  bool is_adam() const { return kind == Kind::adam || kind == Kind::adamw; }
};

OptimiserSettings read_optimiser(Settings& settings);

}  // namespace sidelight
