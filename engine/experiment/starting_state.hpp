#pragma once

#include <memory>

#include "experiment/starting_weights.hpp"
#include "formats/safetensors.hpp"
#include "plugin/model.hpp"

namespace sidelight {

/// `train.start_from`: another run's checkpoint, as the start of this one. A run that has begun has its own
/// copy.
class StartingState {
 public:
  /// Refuses a checkpoint that is not of this model.
  StartingState(Settings& settings, const Model& model, WeightsUse use);

  /// Empty if the run starts afresh.
  fs::path file() const { return reader_ ? reader_->file() : fs::path(); }
  /// What a new run should say about it.
  const std::vector<std::string>& notes() const { return notes_; }
  bool is_of_same_optimiser() const { return is_of_same_optimiser_; }

  /// The checkpoint's, or else the state's own.
  HostTensor value_of(const StateDeclaration& state, uint64_t seed, DType real) const;

 private:
  void compare_tensors(const Settings& settings, const Model& model);
  void compare_keys(const Settings& settings, const Manifest& source);

  std::unique_ptr<const SafetensorsReader> reader_;
  std::vector<std::string> notes_;
  bool is_of_same_optimiser_ = false;
};

}  // namespace sidelight
