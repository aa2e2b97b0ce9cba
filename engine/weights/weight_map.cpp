#include "weights/weight_map.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"
#include "manifest/option_check.hpp"
#include "weights/channel_adaptation.hpp"

namespace sidelight {
namespace {

using Texts = std::vector<std::string>;

/// What each '*' of the pattern stands for in the name: as little as it can.
std::optional<Texts> match(std::string_view pattern, std::string_view name) {
  const size_t star = pattern.find('*');
  if (star == std::string_view::npos) {
    return pattern == name ? std::optional(Texts{}) : std::nullopt;
  }
  if (!name.starts_with(pattern.substr(0, star))) {
    return std::nullopt;
  }
  for (size_t end = star; end <= name.size(); ++end) {
    if (std::optional<Texts> rest = match(pattern.substr(star + 1), name.substr(end))) {
      rest->emplace(rest->begin(), name.substr(star, end - star));
      return rest;
    }
  }
  return std::nullopt;
}

std::string fill_in(const std::string& pattern, const Texts& texts) {
  if (std::ranges::count(pattern, '*') != std::ssize(texts)) {
    throw InputError("the pattern '{}' needs as many '*' as the one that it goes with", pattern);
  }
  std::string name;
  auto next = texts.begin();
  for (const char letter : pattern) {
    name += letter == '*' ? *next++ : std::string(1, letter);
  }
  return name;
}

/// A 1x1 convolution's weight has the same layout as a linear layer's, and one token as a batch of one.
Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

/// What a checkpoint holds beside its encoder: a classifier, or what a method has put around the encoder.
bool is_outside_encoder(const std::string& name) {
  return std::ranges::any_of(
      std::array{"fc.", "head.", "classifier.", "projection_head.", "projector.", "predictor.", "prototypes.",
                 "dino_head.", "ibot_head.", "decoder_", "mask_token"},
      [&](const char* start) { return name.starts_with(start); });
}

bool can_adapt(Shape stored, const Shape& wanted) {
  if (stored.size() != 4 || wanted.size() != 4 || !can_adapt_channels(stored[1])) {
    return false;
  }
  stored[1] = wanted[1];
  return stored == wanted;
}

std::string first_few(Texts names) {
  constexpr size_t shown = 3;
  const std::string rest = names.size() > shown ? fmt::format(" and {} more", names.size() - shown) : "";
  names.resize(std::min(names.size(), shown));
  return join(names) + rest;
}

struct Contradiction {
  std::string key;
  std::string reason;
};

/// The encoder's options whose values differ from those that it has inferred from the weights.
std::vector<Contradiction> find_contradictions(const Settings& settings) {
  std::vector<Contradiction> found;
  for (const auto& [key, value] : settings.resolved()) {
    const sl::Value* implied = table_of(key) == "encoder" ? settings.suggestion(key) : nullptr;
    if (implied != nullptr && convert_to_kind(*implied, value.kind()) != value) {
      found.push_back(
          {key, fmt::format("is {}, but the weights have {}", format_value(value), format_value(*implied))});
    }
  }
  return found;
}

}  // namespace

bool StoredWeights::has(std::string_view pattern) const {
  return std::ranges::any_of(shapes,
                             [&](const auto& named) { return match(pattern, named.first).has_value(); });
}

StoredWeights StoredWeights::under(const std::string& prefix) const {
  const std::string start = prefix.empty() ? "" : prefix + ".";
  StoredWeights part{
      .file = file,
      .settings = settings,
      .read = [read_whole = read, start](const std::string& name) { return read_whole(start + name); },
      .channel_order = channel_order};
  for (auto at = shapes.lower_bound(start); at != shapes.end() && at->first.starts_with(start); ++at) {
    part.shapes.emplace(at->first.substr(start.size()), at->second);
  }
  return part;
}

WeightMap::WeightMap(const StoredWeights& stored) : stored_(stored) {
  for (const auto& [name, shape] : stored.shapes) {
    tensors_[name] = {name};
  }
}

void WeightMap::rename(const Texts& from, const std::optional<std::string>& to) {
  std::vector<std::pair<std::string, Parts>> renamed;
  for (const std::string& name : names_in(tensors_)) {
    const std::optional<Texts> stars = match(from.at(0), name);
    if (!stars) {
      continue;
    }
    Parts parts;
    for (const std::string& pattern : from) {
      if (pattern.empty() && !parts.empty()) {
        parts.emplace_back();
        continue;
      }
      const auto part = tensors_.extract(fill_in(pattern, *stars));
      if (part.empty()) {
        throw InputError("{} has {} but not {}, which belongs with it", stored_.file, name,
                         fill_in(pattern, *stars));
      }
      parts.insert(parts.end(), part.mapped().begin(), part.mapped().end());
    }
    const auto differs = [&](const std::string& part) {
      return !part.empty() &&
             (stored_.shapes.at(part).empty() || stored_.shapes.at(part) != stored_.shapes.at(parts[0]));
    };
    if (parts.size() > 1 && std::ranges::any_of(parts, differs)) {
      throw InputError("{} must have {} in one shape, with at least one axis", stored_.file, join(parts));
    }
    if (to) {
      renamed.emplace_back(fill_in(*to, *stars), parts);
    }
  }
  for (const auto& [name, parts] : renamed) {
    if (!tensors_.emplace(name, parts).second) {
      throw InputError("{} has both {} and {} for the encoder's {}; keep one", stored_.file,
                       tensors_[name][0], parts[0], name);
    }
  }
}

Shape WeightMap::shape_of(const Parts& parts) const {
  Shape shape = stored_.shapes.at(parts[0]);
  if (parts.size() > 1) {
    shape[0] *= std::ssize(parts);
  }
  return shape;
}

Shape WeightMap::shape(const std::string& name) const {
  return tensors_.contains(name) ? shape_of(tensors_.at(name)) : Shape{};
}

Texts WeightMap::find_misfits(std::span<const StateDeclaration> states, const std::string& path,
                              const std::string& stem) const {
  Texts missing;
  Texts misshapen;
  std::map<std::string, Parts> left = tensors_;
  for (const StateDeclaration& state : states) {
    const std::string name = state.name.substr(path.size() + 1);
    if (left.erase(name) == 0) {
      missing.push_back(name);
    } else if (without_ones(shape(name)) != without_ones(state.shape) &&
               !(name == stem && can_adapt(shape(name), state.shape))) {
      misshapen.push_back(fmt::format("{} as {} instead of {}", join(tensors_.at(name), " + "),
                                      format_shape(shape(name)), format_shape(state.shape)));
    }
  }
  Texts unused;
  for (const auto& [name, parts] : left) {
    if (!is_outside_encoder(name)) {
      unused.insert(unused.end(), parts.begin(), parts.end());
    }
  }
  Texts misfits;
  if (!misshapen.empty()) {
    misfits.push_back("it has " + first_few(misshapen));
  }
  if (!missing.empty()) {
    misfits.push_back("it lacks " + first_few(missing));
  }
  if (!unused.empty()) {
    misfits.push_back("the encoder has no use for " + first_few(unused));
  }
  return misfits;
}

void WeightMap::start(std::span<StateDeclaration> states, const std::string& path, const std::string& stem,
                      const Settings& settings) const {
  const std::vector<Contradiction> contradictions = find_contradictions(settings);
  if (Texts lines = find_misfits(states, path, stem); !lines.empty()) {
    for (const auto& [key, reason] : contradictions) {
      lines.push_back(fmt::format("{} {}; remove it", key, reason));
    }
    if (contradictions.empty()) {
      lines.emplace_back("check that encoder.plugin and its options describe the network in this file");
    }
    settings.refuse("encoder.weights", fmt::format("leads to {}, which does not fit the encoder:\n  {}",
                                                   stored_.file, join(lines, "\n  ")));
  }
  if (!contradictions.empty()) {
    settings.refuse(contradictions[0].key, contradictions[0].reason + "; remove it");
  }
  if (stem.empty() && !stored_.channel_order.empty() && std::ranges::min(stored_.channel_order) >= 0) {
    settings.refuse("data.main.channels",
                    "must list the channels in the order of encoder.weights, since this "
                    "encoder does not say which of its weights read them");
  }

  for (StateDeclaration& state : states) {
    start_state(state, path, stem);
  }
}

void WeightMap::start_if_they_fit(std::span<StateDeclaration> states, const std::string& path) const {
  const auto fits = [&](const StateDeclaration& state) {
    return shape(state.name.substr(path.size() + 1)) == state.shape;
  };
  if (std::ranges::all_of(states, fits)) {
    for (StateDeclaration& state : states) {
      start_state(state, path);
    }
  }
}

void WeightMap::start_state(StateDeclaration& state, const std::string& path, const std::string& stem) const {
  const std::string name = state.name.substr(path.size() + 1);
  const Parts& parts = tensors_.at(name);
  const Shape from = shape_of(parts);
  const bool is_reordered = name == stem && from.size() > 1 && from[1] == std::ssize(stored_.channel_order) &&
                            std::ranges::min(stored_.channel_order) >= 0;
  const bool is_spread = name == stem && from.size() == 4 && from[1] == 3 && state.shape[1] > 3 &&
                         state.shape[1] == std::ssize(stored_.channel_order);
  state.pretrained = [&stored = stored_, parts, from, to = state.shape, is_reordered, is_spread] {
    Numbers numbers;
    for (const std::string& part : parts) {
      const Numbers more =
          part.empty() ? Numbers(element_count(from) / parts.size()) : stored.read(part).numbers();
      numbers.insert(numbers.end(), more.begin(), more.end());
    }
    if (is_spread) {
      return spread_rgb_filters(numbers, from, stored.channel_order);
    }
    if (is_reordered) {
      numbers = reorder_channels(numbers, stored.channel_order, element_count(from) / (from[0] * from[1]));
    }
    return element_count(from) == element_count(to) ? numbers : adapt_stem(numbers, from, to[1]);
  };
}

}  // namespace sidelight
