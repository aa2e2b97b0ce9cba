#pragma once

#include <sidelight/setup.hpp>

#include <algorithm>

namespace methods {

/// The default width of a head's hidden layers: the papers' 2048 at a batch of 256. A smaller batch has too
/// few rows to tell that many columns apart, and on a small set they only cost time.
inline int64_t head_width(const sl::Setup& setup) {
  return std::clamp<int64_t>(8 * setup.rows(), 512, 2048);
}

/// Two hidden layers, and an output of that width.
inline sl::Integers bottleneck_head(const sl::Setup& setup, int64_t outputs = 256) {
  return {head_width(setup), head_width(setup), outputs};
}

}  // namespace methods
