// How training goes on from pretrained weights without losing what they know.
#pragma once

#include "experiment/optimiser_settings.hpp"
#include "plugin/model.hpp"

namespace sidelight {

constexpr int64_t usual_pretrained_epochs = 10;

/// The table [pretrained]. As they stand here, the values treat an encoder like any other module.
struct PretrainedSettings {
  /// On the learning rate, for the encoder's last layers.
  double rate_factor = 1;
  /// What is left of that for its first layers.
  double layer_decay = 1;
  /// The share of its layers, from the first on, that never move.
  double frozen_layers = 0;
  /// The share of the run in which only the new heads learn.
  double heads_first = 0;
  bool freezes_statistics = false;
  /// In place of `rate_factor`, for LoRA's adapters.
  double adapter_rate_factor = 1;
};

/// Reads nothing unless a method trains from `encoder.weights`. `are_images_familiar` says whether they are
/// of the kind that the weights were trained on.
PretrainedSettings read_pretrained(Settings& settings, const Model& model, int64_t epochs,
                                   bool are_images_familiar);

/// Nothing without a table [lora].
std::optional<LoraSettings> read_lora(Settings& settings, bool are_images_familiar);

/// Whether a method trains from `encoder.weights`.
bool continues_from_weights(const Settings& settings);

/// Gives those rules to the encoders' parameters that are in none of the optimiser's groups.
OptimiserSettings with_pretrained_groups(OptimiserSettings optimiser, const PretrainedSettings& pretrained,
                                         const std::vector<StateDeclaration>& states);

}  // namespace sidelight
