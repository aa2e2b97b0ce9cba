#pragma once

#include <functional>
#include <optional>

#include "graph/host_tensor.hpp"

namespace sidelight {

/// A parameter or other state, as a plugin declared it.
struct StateDeclaration {
  enum class Start { fill, diagonal, uniform, normal };

  /// Reads the traits `shape`, `trained`, and one of `fill`, `diagonal`, `uniform` and `normal`.
  StateDeclaration(std::string full_name, const Attributes& traits);

  /// Depends only on the seed and the name, so adding a module leaves the others' weights alone.
  HostTensor initial_value(uint64_t seed, DType real) const;

  std::string name;
  /// The state that this one starts as a copy of; its own name if there is none.
  std::string original;
  Shape shape;
  bool is_trained = false;
  /// A parameter that LoRA keeps as it came. It does not count as trained.
  bool is_frozen = false;
  /// One of the two factors that LoRA adds to a weight.
  bool is_adapter = false;
  /// For an encoder's parameter: the share of that encoder's parameters that were declared before it.
  std::optional<double> depth;
  Start start = Start::fill;
  /// The value, the bound or the deviation.
  double amount = 0;
  /// If set, it gives the starting numbers instead.
  std::function<Numbers()> pretrained;
};

}  // namespace sidelight
