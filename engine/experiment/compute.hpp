#pragma once

#include "runtime/backend.hpp"

namespace sidelight {

/// Where and how a command computes.
struct Compute {
  Backend& backend;
  DType real;
  /// For reading images. The backend has its own.
  int threads;
};

}  // namespace sidelight
