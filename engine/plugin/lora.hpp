// "LoRA: Low-Rank Adaptation of Large Language Models", with the unfrozen blocks of "ExPLoRA:
// Parameter-Efficient Extended Pre-Training to Adapt Vision Transformers under Domain Shifts".
#pragma once

#include <span>

#include "manifest/settings.hpp"
#include "weights/state_declaration.hpp"

namespace sidelight {

/// The table [lora].
struct LoraSettings {
  int64_t rank;
  /// Shell patterns on the names of layers within the encoder.
  std::vector<std::string> layers;
  std::vector<std::string> unfrozen;
  /// The share of the encoder's parameters, from the first on, that get no adapter.
  double frozen_layers;
};

/// The two factors that are added to one weight.
struct Adapter {
  /// The weight's place among the encoder's states.
  size_t weight;
  StateDeclaration down;
  StateDeclaration up;
};

/// Freezes the parameters of the encoder at `path`, but for the unfrozen ones. Refuses a pattern that matches
/// nothing.
std::vector<Adapter> freeze_and_adapt(std::span<StateDeclaration> encoder, const std::string& path,
                                      const LoraSettings& lora, const Settings& settings);

/// The value of one of an encoder's states, with its adapter added if it has one.
HostTensor merged_value(const StateDeclaration& state, std::span<const StateDeclaration> encoder,
                        const std::function<HostTensor(const std::string& name)>& read);

}  // namespace sidelight
