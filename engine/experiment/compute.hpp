#pragma once

#include "runtime/backend.hpp"

namespace sidelight {

/// Where and how a command computes.
struct Compute {
  Backend& backend;
  /// Of traces and states.
  DType real;
  /// For reading images. The backend has its own.
  int threads;
  /// As PlanOptions::activations. Only training uses it, so that features do not depend on it.
  DType activations = DType::f32;
  /// For a step. The least over all ranks of what the device has and `train.memory_limit` allows.
  size_t memory_limit = SIZE_MAX;
  /// The same as `activations` for features, if the caller asks for it.
  DType feature_activations = DType::f32;

  /// Such as "bf16".
  const char* precision() const { return name_of(activations == DType::bf16 ? activations : real); }
};

}  // namespace sidelight
