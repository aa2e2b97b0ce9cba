#pragma once

#include <sidelight/schedules.hpp>

#include <memory>

#include "manifest/settings.hpp"
#include "weights/state_declaration.hpp"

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

struct OptimiserSettings;

/// Parameters with rules of their own.
struct ParameterGroup {
  /// Empty for the parameters that are in no [optimiser.groups.NAME].
  std::string name;
  std::set<std::string> parameters;
  double rate_factor = 1;
  /// Whether its rate stays at the peak. Nothing to follow the optimiser.
  std::optional<bool> is_rate_constant;
  double weight_decay = 0;
  /// Whether its gradients count towards the norm that is clipped, and are scaled with the others.
  bool is_clipped = true;
  /// It neither moves nor gathers momentum before these are over.
  double frozen_epochs = 0;
  /// The same as a share of the run.
  double frozen_share = 0;
  /// Null if the group follows the run's optimiser.
  std::shared_ptr<const OptimiserSettings> own;

  bool starts_frozen() const { return frozen_epochs > 0 || frozen_share > 0; }
};

struct OptimiserSettings {
  enum class Kind { sgd, lars, adam, adamw };

  Kind kind = Kind::adamw;
  RateSchedule rate;
  double weight_decay = 0;
  /// What every decay is multiplied by at the end of the run, after half a cosine from 1.
  double decay_end_factor = 1;
  /// Leaves biases and normalisation weights out of the decay, and out of LARS's scaling.
  bool exclude_1d = false;
  /// The joint norm that gradients are scaled down to; 0 for none.
  double clip_norm = 0;

  double momentum = 0.9;
  double trust = 0.02;
  bool clip_trust = true;

  sl::Numbers betas{0.9, 0.999};
  double epsilon = 1e-8;

  std::vector<ParameterGroup> groups;
  /// Parameters that never move, so that the backward pass can stop short of them.
  std::set<std::string> fixed;

  bool is_adam() const { return kind == Kind::adam || kind == Kind::adamw; }
};

/// As it stands so far. On a copy, since plugins may yet make suggestions.
std::string optimiser_name(Settings settings);
OptimiserSettings read_optimiser(Settings& settings, const std::vector<StateDeclaration>& states);

}  // namespace sidelight
