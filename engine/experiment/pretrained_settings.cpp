#include "experiment/pretrained_settings.hpp"

#include <fmt/format.h>
#include <sidelight/limits.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace sidelight {
namespace {

/// The rate changes in this many stairs from the first layer to the last.
constexpr int64_t rate_stairs = 8;

/// A view that may miss a small lesion, or hide its colour, teaches the encoder to ignore it.
void suggest_gentle_views(Settings& settings, const std::vector<ViewDeclaration>& views) {
  const Attributes gentle{{"crop", "sides"},  {"crop_scale", Numbers{0.8, 1}},
                          {"grayscale", 0.0}, {"jitter_strength", Numbers{0.4, 0.4, 0.2, 0.02}},
                          {"blur", 0.0},      {"solarize", 0.0}};
  for (const ViewDeclaration& view : views) {
    for (const auto& [name, value] : gentle) {
      if (view.kind.scale == 1) {
        settings.suggest(key_in("views." + view.name, name), value);
      }
    }
  }
}

bool is_parameter(const StateDeclaration& state) {
  return state.is_trained || state.is_frozen;
}

double read_frozen_layers(Settings& settings, bool are_images_familiar) {
  // Layers that the user names are meant, however early they are.
  const bool is_half_frozen = are_images_familiar && settings.find("lora.layers") == nullptr;
  return settings.get("pretrained.frozen_layers", is_half_frozen ? 0.5 : 0,
                      {"The share of its layers, from the first on, that never move",
                       "0.5; 0 with `lora.layers`, or for measurements on the weights of pictures"},
                      {{"min", 0}, {"below", 1}});
}

/// The median root mean square of the encoder's weight matrices, from a few of them. Nothing if they are
/// absent.
std::optional<double> typical_weight(const std::vector<StateDeclaration>& states) {
  std::vector<const StateDeclaration*> matrices;
  for (const StateDeclaration& state : states) {
    if (is_parameter(state) && state.pretrained && state.shape.size() > 1) {
      matrices.push_back(&state);
    }
  }
  const size_t count = std::min<size_t>(matrices.size(), 15);
  Numbers sizes;
  for (size_t place = 0; place < count; ++place) {
    const Numbers weights = matrices[place * matrices.size() / count]->pretrained();
    const double squares = std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0);
    sizes.push_back(std::sqrt(squares / static_cast<double>(weights.size())));
  }
  std::ranges::sort(sizes);
  return sizes.empty() ? std::nullopt : std::optional(sizes[count / 2]);
}

/// Adam moves a weight by about its rate, and published weights differ tenfold in size. In proportion to
/// that, a step changes any of them by the same share. A longer run gets less, so that it strays no further.
double usual_rate_factor(const std::vector<StateDeclaration>& states, int64_t epochs) {
  const double lengthening = std::max(static_cast<double>(epochs) / usual_pretrained_epochs, 1.0);
  const double factor = std::min(typical_weight(states).value_or(0.05), 1.0) / lengthening;
  // The run's manifest records it, and two digits say enough.
  return std::stod(fmt::format("{:.2g}", factor));
}

}  // namespace

bool continues_from_weights(const Settings& settings) {
  const ManifestEntry* weights = settings.find("encoder.weights");
  return weights != nullptr && weights->value != sl::Value("") && settings.find("method") != nullptr;
}

std::optional<LoraSettings> read_lora(Settings& settings, bool are_images_familiar) {
  if (settings.find("lora") == nullptr) {
    return std::nullopt;
  }
  if (!continues_from_weights(settings)) {
    settings.refuse("lora", "adapts pretrained weights; give encoder.weights and a method, or remove it");
  }
  const auto patterns = [&](const char* key, KeyHelp help, const std::vector<std::string>& usual) {
    const std::optional<sl::Texts> given = settings.get_if_given(key, sl::Texts(usual), help);
    return given ? given->list() : usual;
  };
  return LoraSettings{
      .rank = settings.get<int64_t>("lora.rank", 8, "The rank of what is added to each weight",
                                    sl::between(1, 4096)),
      .layers = patterns("lora.layers",
                         {"Shell patterns for the layers that get adapters, such as \"*.qkv\"",
                          "all after `pretrained.frozen_layers`"},
                         {"*"}),
      .unfrozen =
          patterns("lora.unfrozen",
                   {"Shell patterns for the modules that train whole, such as \"blocks.11\"", "none"}, {}),
      .frozen_layers = read_frozen_layers(settings, are_images_familiar)};
}

PretrainedSettings read_pretrained(Settings& settings, const Model& model, int64_t epochs,
                                   bool are_images_familiar) {
  if (!continues_from_weights(settings)) {
    for (const char* name :
         {"rate_factor", "layer_decay", "frozen_layers", "heads_first", "frozen_statistics"}) {
      settings.mark_idle(key_in("pretrained", name), "encoder.weights",
                         "unless a method trains from weights");
    }
    return {};
  }
  suggest_gentle_views(settings, model.views());
  const PretrainedSettings usual{.rate_factor = usual_rate_factor(model.states(), epochs),
                                 .layer_decay = 0.25,
                                 .heads_first = 0.2,
                                 .freezes_statistics = are_images_familiar};
  const Attributes share = sl::between(0, 1);
  PretrainedSettings given{
      .rate_factor =
          settings.get("pretrained.rate_factor", usual.rate_factor,
                       {"Factor on the learning rate, for the last layers of an encoder with `weights`",
                        "the typical size of a weight, times 10 / epochs in a run of over 10"},
                       sl::at_least(0)),
      .layer_decay = settings.get("pretrained.layer_decay", usual.layer_decay,
                                  "What is left of that rate for its first layers", share),
      .frozen_layers = read_frozen_layers(settings, are_images_familiar),
      .heads_first = settings.get("pretrained.heads_first", usual.heads_first,
                                  "The share of the run in which only the method's new heads learn", share),
      .freezes_statistics =
          settings.get("pretrained.frozen_statistics", usual.freezes_statistics,
                       {"Whether its batch norms keep the statistics that the weights brought",
                        "true; false for measurements on the weights of pictures"})};
  if (settings.find("lora") != nullptr) {
    // LoRA has frozen what it does not train.
    given.frozen_layers = 0;
    given.adapter_rate_factor = settings.get(
        "lora.rate_factor", 0.5, "In place of `pretrained.rate_factor`, for the adapters", sl::above(0));
    if (settings.find("lora.unfrozen") == nullptr) {
      settings.mark_idle("pretrained.rate_factor", "lora",
                         "while LoRA unfreezes nothing; see lora.rate_factor");
    }
  } else if (given.rate_factor == 0) {
    settings.mark_idle("pretrained.layer_decay", "pretrained.rate_factor", "on a rate of 0");
  }
  if (given.freezes_statistics && std::ranges::all_of(model.encoder_states(), is_parameter)) {
    settings.mark_idle("pretrained.frozen_statistics", "encoder.weights", "on an encoder without batch norm");
  }
  return given;
}

OptimiserSettings with_pretrained_groups(OptimiserSettings optimiser, const PretrainedSettings& pretrained,
                                         const std::vector<StateDeclaration>& states) {
  std::map<double, std::set<std::string>> by_factor;
  for (const StateDeclaration& state : states) {
    const auto has_it = [&](const ParameterGroup& group) { return group.parameters.contains(state.name); };
    if (!state.depth || state.is_frozen || std::ranges::any_of(optimiser.groups, has_it)) {
      continue;
    }
    const double stairs_below = rate_stairs - 1 - std::floor(*state.depth * rate_stairs);
    const double factor = (state.is_adapter ? pretrained.adapter_rate_factor : pretrained.rate_factor) *
                          std::pow(pretrained.layer_decay, stairs_below / (rate_stairs - 1));
    if (*state.depth < pretrained.frozen_layers) {
      optimiser.fixed.insert(state.name);
    } else if (factor != 1 || pretrained.heads_first > 0) {
      by_factor[factor].insert(state.name);
    }
  }
  for (auto& [factor, parameters] : by_factor) {
    // With a dot, which the name of no group in a manifest has.
    optimiser.groups.push_back({.name = "pretrained." + std::to_string(optimiser.groups.size()),
                                .parameters = std::move(parameters),
                                .rate_factor = factor,
                                .weight_decay = optimiser.weight_decay,
                                .frozen_share = pretrained.heads_first});
  }
  return optimiser;
}

}  // namespace sidelight
