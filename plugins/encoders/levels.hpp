#pragma once

#include <sidelight/tensor.hpp>

#include <algorithm>

namespace encoders {

/// The levels of an encoder that works in stages, from the output of each stage.
inline sl::Tensors last_three(const sl::Tensors& stages) {
  return {stages.end() - std::min<std::ptrdiff_t>(stages.end() - stages.begin(), 3), stages.end()};
}

}  // namespace encoders
