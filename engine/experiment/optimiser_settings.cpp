#include "experiment/optimiser_settings.hpp"

#include <sidelight/limits.hpp>

#include "base/text.hpp"

namespace sidelight {
namespace {

using Kind = OptimiserSettings::Kind;

struct Defaults {
  Kind kind;
  double learning_rate;
  double weight_decay;
};

RateSchedule read_rate(Settings& settings, double default_peak) {
  RateSchedule rate;
  rate.peak = settings.get("optimiser.learning_rate", default_peak, sl::at_least(0));
  rate.warmup = settings.get("optimiser.warmup", 0.05, sl::between(0, 1));
  rate.start = rate.peak * settings.get("optimiser.start_factor", 0.01, sl::between(0, 1));
  rate.is_constant = settings.get<std::string>("optimiser.schedule", "cosine",
                                               sl::one_of({"cosine", "constant"})) == "constant";
  if (!rate.is_constant) {
    rate.end = rate.peak * settings.get("optimiser.end_factor", 0.0, sl::between(0, 1));
  }
  return rate;
}

}  // namespace

double RateSchedule::at(const sl::Progress& progress) const {
  const int64_t warmup_steps = progress.steps_in(warmup);
  if (progress.step < warmup_steps) {
    return sl::linear_ramp(start, peak, progress.step, warmup_steps - 1);
  }
  return is_constant
             ? peak
             : sl::cosine_ramp(peak, end, progress.step - warmup_steps, progress.total_steps - warmup_steps);
}

OptimiserSettings read_optimiser(Settings& settings) {
  const std::map<std::string, Defaults> defaults_of{{"sgd", {Kind::sgd, 0.03, 5e-4}},
                                                    {"lars", {Kind::lars, 0.3, 1e-4}},
                                                    {"adam", {Kind::adam, 1e-3, 0}},
                                                    {"adamw", {Kind::adamw, 1e-3, 0.01}}};
  const auto name = settings.get<std::string>("optimiser.name", "adamw", sl::one_of(names_in(defaults_of)));
  // A rate that suits the method's own optimiser would wreck another.
  if (const sl::Value* suggested = settings.suggestion("optimiser.name"); suggested && *suggested != name) {
    settings.drop_suggestions("optimiser");
  }
  const Defaults& defaults = defaults_of.at(name);
  const sl::Attributes below_one{{"min", 0}, {"below", 1}};

  OptimiserSettings optimiser{.kind = defaults.kind, .rate = read_rate(settings, defaults.learning_rate)};
  optimiser.weight_decay = settings.get("optimiser.weight_decay", defaults.weight_decay, sl::at_least(0));
  optimiser.exclude_1d = settings.get("optimiser.exclude_1d", optimiser.kind == Kind::lars);
  optimiser.clip_norm = settings.get("optimiser.clip_norm", optimiser.clip_norm, sl::at_least(0));
  if (optimiser.is_adam()) {
    optimiser.betas =
        settings.get("optimiser.betas", optimiser.betas, {{"min", 0}, {"below", 1}, {"length", 2}});
    optimiser.epsilon = settings.get("optimiser.epsilon", optimiser.epsilon, sl::above(0));
  } else {
    optimiser.momentum = settings.get("optimiser.momentum", optimiser.momentum, below_one);
  }
  if (optimiser.kind == Kind::lars) {
    optimiser.trust = settings.get("optimiser.trust", optimiser.trust, sl::above(0));
    optimiser.clip_trust = settings.get("optimiser.clip_trust", optimiser.clip_trust);
  }
  return optimiser;
}

}  // namespace sidelight
