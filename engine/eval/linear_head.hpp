#pragma once

#include "eval/features.hpp"
#include "eval/labels.hpp"

namespace sidelight {

/// From features to classes: logits = (features - centre) * transpose(weight) + bias.
struct LinearHead {
  static constexpr const char* centre_state = "engine.head.centre";
  static constexpr const char* weight_state = "engine.head.weight";
  static constexpr const char* bias_state = "engine.head.bias";

  /// Whether the features are scaled to length 1 first.
  bool is_unit = false;
  /// A sigmoid for each class in place of one softmax.
  bool is_multi_label = false;
  /// Neither: the logits themselves are what it predicts.
  bool gives_numbers = false;
  Numbers centre;
  /// [classes, features].
  Numbers weight;
  Numbers bias;

  /// All zeros.
  static LinearHead blank(const Classes& classes, int64_t width);

  void write_states(StateStore& states, DType real) const;
  void read_states(const StateStore& states);

  /// These two read those states.
  Tensor trace_logits(Tracer& tracer, const Tensor& features) const;
  Tensor trace_probabilities(Tracer& tracer, const Tensor& features) const;

  ClassScores probabilities(const Matrix& features, const Compute& compute) const;
};

}  // namespace sidelight
