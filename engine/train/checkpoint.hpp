#pragma once

#include "experiment/experiment.hpp"
#include "formats/safetensors.hpp"

namespace sidelight {

/// Where a run stands. With the states, it is all that a resume needs.
struct RunPosition {
  /// The steps done, and so the next to do.
  int64_t step = 0;
  int64_t total_steps = 0;
  /// Spent on those steps, over all sittings.
  double seconds = 0;
  /// The steps of other runs that the optimiser's state began with. Adam's corrections count them.
  int64_t earlier_updates = 0;
};

/// Writes every state, with a checksum. Throws Diverged if one is not finite.
void write_checkpoint(const fs::path& file, const StateStore& states, const RunPosition& position);

/// The file is missing, or is not as it was written.
class DamagedCheckpoint : public InputError {
 public:
  using InputError::InputError;
};

class Checkpoint {
 public:
  /// Reads the whole file. Throws DamagedCheckpoint, or a plain InputError for a newer format.
  explicit Checkpoint(const fs::path& file);

  const RunPosition& position() const { return position_; }
  /// Loads the model's states and the normalisation.
  void load_model(const Experiment& experiment, DType real, StateStore& states) const;
  /// Whether it has each state of the graph that `states` lacks.
  bool has_missing(const Graph& graph, const StateStore& states) const;
  /// Loads whichever other states the graph uses.
  void load_missing(const Graph& graph, StateStore& states) const;

 private:
  void load(const std::string& name, const TensorType& type, StateStore& states) const;

  bool is_intact_;
  SafetensorsReader reader_;
  RunPosition position_;
};

/// What takes the place of some of an encoder's states and options, by their names within it.
struct EncoderChanges {
  std::map<std::string, HostTensor> states;
  Attributes options;
};

/// Writes the evaluated encoder in float32, under its own names, with what its input must be as metadata.
void write_encoder(const fs::path& file, const Experiment& experiment, const StateStore& states, int64_t step,
                   const EncoderChanges& changes = {});

}  // namespace sidelight
