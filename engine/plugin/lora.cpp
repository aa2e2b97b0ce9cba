#include "plugin/lora.hpp"

#include <fmt/format.h>
#include <fnmatch.h>
#include <sidelight/state.hpp>

#include <algorithm>
#include <cmath>

namespace sidelight {
namespace {

/// The factors have the names that the library PEFT gives them.
constexpr const char* down_name = "lora_A.weight";
constexpr const char* up_name = "lora_B.weight";

/// A pattern names a parameter, or any module that it is in.
bool matches(const std::string& pattern, std::string name) {
  for (; !name.empty(); name = table_of(name)) {
    if (fnmatch(pattern.c_str(), name.c_str(), 0) == 0) {
      return true;
    }
  }
  return false;
}

bool is_weight_of_layer(const StateDeclaration& state) {
  return state.shape.size() > 1 && name_of(state.name) == "weight";
}

/// The places of the candidates that any of the key's patterns names.
std::set<size_t> choose(const std::map<size_t, std::string>& candidates,
                        const std::vector<std::string>& patterns, const char* key, const Settings& settings) {
  std::set<size_t> chosen;
  for (const std::string& pattern : patterns) {
    bool has_matched = false;
    for (const auto& [place, name] : candidates) {
      if (matches(pattern, name)) {
        chosen.insert(place);
        has_matched = true;
      }
    }
    if (!has_matched) {
      const std::string example = candidates.empty() ? "none" : table_of(candidates.rbegin()->second);
      settings.refuse(key, fmt::format("has {}, which names no layer that it can apply to; the last of those "
                                       "is {}, and * stands for any text",
                                       format_value(pattern), format_value(example)));
    }
  }
  return chosen;
}

StateDeclaration factor_of(const StateDeclaration& weight, const char* name, const Shape& shape,
                           Attributes start) {
  start.insert({{"shape", shape}, {"trained", true}});
  StateDeclaration factor(key_in(table_of(weight.name), name), start);
  factor.depth = weight.depth;
  factor.is_adapter = true;
  return factor;
}

/// `up` starts at 0, so the encoder starts as its weights came.
Adapter adapter_for(const StateDeclaration& weight, size_t place, int64_t rank) {
  const int64_t outputs = weight.shape[0];
  const int64_t inputs = element_count(weight.shape) / outputs;
  Shape down = weight.shape;
  down[0] = std::min({rank, inputs, outputs});
  return {place, factor_of(weight, down_name, down, sl::init::uniform(1 / std::sqrt(inputs))),
          factor_of(weight, up_name, {outputs, down[0]}, sl::init::constant(0))};
}

}  // namespace

std::vector<Adapter> freeze_and_adapt(std::span<StateDeclaration> encoder, const std::string& path,
                                      const LoraSettings& lora, const Settings& settings) {
  std::map<size_t, std::string> parameters;
  std::map<size_t, std::string> layers;
  for (size_t place = 0; place < encoder.size(); ++place) {
    const StateDeclaration& state = encoder[place];
    if (state.is_trained) {
      parameters[place] = state.name.substr(path.size() + 1);
      if (is_weight_of_layer(state) && state.depth >= lora.frozen_layers) {
        layers[place] = parameters[place];
      }
    }
  }
  const std::set<size_t> unfrozen = choose(parameters, lora.unfrozen, "lora.unfrozen", settings);
  const std::set<size_t> adapted = choose(layers, lora.layers, "lora.layers", settings);
  std::vector<Adapter> adapters;
  for (const auto& [place, name] : parameters) {
    if (unfrozen.contains(place)) {
      continue;
    }
    if (adapted.contains(place)) {
      adapters.push_back(adapter_for(encoder[place], place, lora.rank));
    }
    encoder[place].is_trained = false;
    encoder[place].is_frozen = true;
  }
  return adapters;
}

HostTensor merged_value(const StateDeclaration& state, std::span<const StateDeclaration> encoder,
                        const std::function<HostTensor(const std::string& name)>& read) {
  const auto find_factor = [&](const char* name) {
    return std::ranges::find(encoder, key_in(table_of(state.original), name), &StateDeclaration::original);
  };
  HostTensor base = read(state.name);
  if (!state.is_frozen || !is_weight_of_layer(state) || find_factor(up_name) == encoder.end()) {
    return base;
  }
  const Numbers down = read(find_factor(down_name)->name).numbers();
  const Numbers up = read(find_factor(up_name)->name).numbers();
  Numbers sum = base.numbers();
  const size_t outputs = state.shape[0];
  const size_t inputs = sum.size() / outputs;
  const size_t rank = up.size() / outputs;
  for (size_t output = 0; output < outputs; ++output) {
    for (size_t inner = 0; inner < rank; ++inner) {
      for (size_t input = 0; input < inputs; ++input) {
        sum[output * inputs + input] += up[output * rank + inner] * down[inner * inputs + input];
      }
    }
  }
  return {base.type(), sum};
}

}  // namespace sidelight
