#pragma once

#include "eval/linear_head.hpp"

namespace sidelight {

/// What an evaluation leaves for `predict` and `export`.
struct Classifier {
  enum class Output { classes, number, outline };

  /// For a number or an outline, its one name.
  std::vector<std::string> classes;
  LinearHead head;
  /// The states of the fine-tuned encoder, by their names in the run. Empty if it was frozen.
  NamedTensors encoder;
  bool is_for_crops = false;
  /// Whether it takes the encoder's own features, though the run has a lens.
  bool is_without_lens = false;
  /// The head of an outline takes each patch in turn.
  Output output = Output::classes;

  /// Puts the fine-tuned encoder, if any, in place of the run's. Refuses one that does not fit.
  void install_encoder(StateStore& states, DType real) const;
  /// Refuses features that the head was not made for.
  void need_width(int64_t features) const;
};

void write_classifier(const fs::path& file, const Classifier& classifier);

/// Throws InputError if the file is damaged, or of a newer format.
Classifier read_classifier(const fs::path& file);

}  // namespace sidelight
