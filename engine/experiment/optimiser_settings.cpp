#include "experiment/optimiser_settings.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <sidelight/limits.hpp>

#include <algorithm>

#include "base/text.hpp"

namespace sidelight {
namespace {

using Kind = OptimiserSettings::Kind;

constexpr const char* usual_optimiser = "adamw";

struct Defaults {
  Kind kind;
  double learning_rate;
  double weight_decay;
};

bool read_is_constant(Settings& settings, const std::string& table, bool fallback, KeyHelp help) {
  return settings.choose(table + ".schedule", fallback, help, {{"cosine", false}, {"constant", true}});
}

RateSchedule read_rate(Settings& settings, const std::string& table, double default_peak) {
  RateSchedule rate;
  rate.peak = settings.get(table + ".learning_rate", default_peak,
                           {"The peak. It is not scaled by the batch size", "sgd 0.03, lars 0.3, else 0.001"},
                           sl::at_least(0));
  rate.warmup = settings.get(table + ".warmup", 0.05, "The share of the run in which the rate rises",
                             sl::between(0, 1));
  rate.start = rate.peak * settings.get(table + ".start_factor", 0.01,
                                        "The share of the peak that it rises from", sl::between(0, 1));
  if (rate.warmup == 0) {
    settings.mark_idle(table + ".start_factor", table + ".warmup", "without a warm-up");
  }
  rate.is_constant = read_is_constant(settings, table, false, "What follows: half a cosine, or no change");
  if (rate.is_constant) {
    settings.mark_idle(table + ".end_factor", table + ".schedule", "on a constant rate");
  } else {
    rate.end = rate.peak * settings.get(table + ".end_factor", 0.0,
                                        "The share of the peak that the cosine ends at", sl::between(0, 1));
  }
  return rate;
}

/// Reads the run's optimiser without its groups, or the optimiser that a group has to itself.
OptimiserSettings read_rule(Settings& settings, const std::string& table, KeyHelp name_help) {
  const std::map<std::string, Defaults> defaults_of{{"sgd", {Kind::sgd, 0.03, 5e-4}},
                                                    {"lars", {Kind::lars, 0.3, 1e-4}},
                                                    {"adam", {Kind::adam, 1e-3, 0}},
                                                    {"adamw", {Kind::adamw, 1e-3, 0.01}}};
  const auto name = settings.get<std::string>(table + ".name", usual_optimiser, name_help,
                                              sl::one_of(names_in(defaults_of)));
  // A rate that suits the plugin's own optimiser would wreck another.
  if (const sl::Value* suggested = settings.suggestion(table + ".name"); suggested && *suggested != name) {
    settings.drop_suggestions(table);
  }
  const Defaults& defaults = defaults_of.at(name);
  OptimiserSettings optimiser{.kind = defaults.kind,
                              .rate = read_rate(settings, table, defaults.learning_rate)};
  optimiser.weight_decay = settings.get(
      table + ".weight_decay", defaults.weight_decay,
      {"Decoupled from the gradient only in AdamW", "sgd 0.0005, lars 0.0001, adam 0, adamw 0.01"},
      sl::at_least(0));
  optimiser.decay_end_factor =
      settings.get(table + ".decay_end_factor", optimiser.decay_end_factor,
                   "The weight decay moves along half a cosine to this multiple of itself", sl::at_least(0));
  optimiser.exclude_1d =
      settings.get(table + ".exclude_1d", optimiser.kind == Kind::lars,
                   {"Leaves biases and normalisation weights out of the decay and of LARS's scaling",
                    "true only for lars"});
  optimiser.clip_norm =
      settings.get(table + ".clip_norm", optimiser.clip_norm,
                   "Scales the gradients down to this joint norm; 0 for none", sl::at_least(0));
  if (optimiser.is_adam()) {
    optimiser.betas = settings.get(table + ".betas", optimiser.betas, "For Adam and AdamW",
                                   {{"min", 0}, {"below", 1}, {"length", 2}});
    optimiser.epsilon =
        settings.get(table + ".epsilon", optimiser.epsilon, "For Adam and AdamW", sl::above(0));
  } else {
    optimiser.momentum = settings.get(table + ".momentum", optimiser.momentum,
                                      "For SGD and LARS, without Nesterov", {{"min", 0}, {"below", 1}});
  }
  if (optimiser.kind == Kind::lars) {
    optimiser.trust =
        settings.get(table + ".trust", optimiser.trust, "LARS's coefficient, as in solo-learn", sl::above(0));
    optimiser.clip_trust = settings.get(table + ".clip_trust", optimiser.clip_trust,
                                        "Keeps a tensor's own rate in LARS from passing the global one");
  }
  for (const char* own : {"betas", "epsilon", "momentum", "trust", "clip_trust"}) {
    if (const std::string key = key_in(table, own); !settings.declarations().contains(key)) {
      settings.mark_idle(key, table + ".name", "on " + name);
    }
  }
  return optimiser;
}

void read_group_rule(Settings& settings, const std::string& table, const OptimiserSettings& optimiser,
                     ParameterGroup& group) {
  group.frozen_epochs = settings.get(
      table + ".frozen_epochs", 0.0,
      "For this long the parameters neither move nor gather momentum. Batch norm's statistics still change",
      sl::between(0, 1e7));
  settings.declare(table + ".name");
  const bool is_suggested = settings.suggestion(table + ".name") != nullptr;
  if (!is_suggested && settings.find(table + ".name") == nullptr) {
    group.rate_factor =
        settings.get(table + ".rate_factor", 1.0, "Factor on the learning rate", sl::at_least(0));
    group.weight_decay = settings.get(table + ".weight_decay", optimiser.weight_decay,
                                      {"`exclude_1d` still holds", "the optimiser's"}, sl::at_least(0));
    group.is_rate_constant = read_is_constant(settings, table, optimiser.rate.is_constant,
                                              {"What follows the optimiser's warm-up", "the optimiser's"});
    group.is_clipped = settings.get(table + ".clip", true,
                                    "Whether the group counts towards `clip_norm`, and is scaled by it");
    if (group.is_clipped && optimiser.clip_norm == 0) {
      settings.mark_idle(table + ".clip", "optimiser.clip_norm", "while no gradient is clipped");
    }
    return;
  }
  if (!is_suggested) {
    settings.drop_suggestions(table);
  }
  for (const char* name : {"rate_factor", "clip"}) {
    settings.mark_idle(key_in(table, name), table + ".name", "on a group with an optimiser of its own");
  }
  group.own = std::make_shared<OptimiserSettings>(
      read_rule(settings, table,
                {"Gives the group an optimiser of its own. It then takes every key of [optimiser], and "
                 "neither `rate_factor` nor `clip`",
                 "none"}));
  group.weight_decay = group.own->weight_decay;
  group.is_clipped = false;
}

std::set<std::string> matching_parameters(Settings& settings, const std::string& key,
                                          const std::vector<StateDeclaration>& states) {
  const KeyHelp help{"A shell pattern on the names in the checkpoint. `*` also crosses dots", "required"};
  const std::string pattern = settings.suggestion(key) != nullptr ? settings.get<std::string>(key, "", help)
                                                                  : settings.required_text(key, help);
  std::set<std::string> matches;
  std::set<std::string> modules;
  for (const StateDeclaration& state : states) {
    if (state.is_trained) {
      modules.insert(state.name.substr(0, state.name.find('.')));
      if (fnmatch(pattern.c_str(), state.name.c_str(), 0) == 0) {
        matches.insert(state.name);
      }
    }
  }
  if (matches.empty()) {
    settings.refuse(key,
                    fmt::format("is \"{}\", which matches no parameter; their names start with {}, and * "
                                "stands for any text",
                                pattern, join({modules.begin(), modules.end()})));
  }
  return matches;
}

std::vector<ParameterGroup> read_groups(Settings& settings, const std::vector<StateDeclaration>& states,
                                        const OptimiserSettings& optimiser) {
  const std::string parent = "optimiser.groups";
  std::set<std::string> names;
  for (const auto& listed : {settings.tables_in(parent), settings.suggested_tables_in(parent)}) {
    names.insert(listed.begin(), listed.end());
  }
  std::vector<ParameterGroup> groups;
  std::map<std::string, std::string> owners;
  for (const std::string& name : names) {
    const std::string table = key_in(parent, name);
    groups.push_back({.name = name, .parameters = matching_parameters(settings, table + ".match", states)});
    read_group_rule(settings, table, optimiser, groups.back());
    for (const std::string& parameter : groups.back().parameters) {
      if (const auto [owner, is_new] = owners.emplace(parameter, table); !is_new) {
        settings.refuse(
            table + ".match",
            fmt::format("takes {}, which is already in {}; narrow one of the two", parameter, owner->second));
      }
    }
  }
  return groups;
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

std::string optimiser_name(Settings settings) {
  return settings.get<std::string>("optimiser.name", usual_optimiser);
}

OptimiserSettings read_optimiser(Settings& settings, const std::vector<StateDeclaration>& states) {
  OptimiserSettings optimiser = read_rule(
      settings, "optimiser",
      "A method's suggestions for this table hold only while this is the optimiser that it suggests");
  optimiser.groups = read_groups(settings, states, optimiser);
  const auto decays = [](const ParameterGroup& group) {
    return group.own == nullptr && group.weight_decay > 0;
  };
  if (optimiser.weight_decay == 0 && std::ranges::none_of(optimiser.groups, decays)) {
    settings.mark_idle("optimiser.decay_end_factor", "optimiser.weight_decay", "while no weight decays");
    if (optimiser.exclude_1d && optimiser.kind != Kind::lars) {
      settings.mark_idle("optimiser.exclude_1d", "optimiser.weight_decay", "while no weight decays");
    }
  }
  return optimiser;
}

}  // namespace sidelight
