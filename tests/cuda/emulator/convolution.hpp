#pragma once

#include "strided.hpp"

namespace sidelight::emulator {

/// A cross-correlation as cuDNN describes it. Whichever tensor a pass writes, x and y have the axes N, C, H,
/// W and w has K, C / groups, R, S.
struct Convolution {
  enum class Pass { fprop, dgrad, wgrad };
  using Pair = std::array<int64_t, 2>;

  Pass pass;
  Strided x, w, y;
  Pair padding, stride, dilation;
  /// What the engines that cuDNN prefers do.
  bool uses_tf32 = false;
  bool sums_in_any_order = false;

  bool has_consistent_sizes() const;
  void run() const;
};

}  // namespace sidelight::emulator
