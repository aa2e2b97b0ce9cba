// Lets a loop over plain floats read and write bf16, a short stretch at a time.
#pragma once

#include <algorithm>
#include <array>

#include "cpu/bf16.hpp"

namespace sidelight::cpu {

class Stage {
 public:
  static constexpr int64_t longest_stretch = 1024;

  /// Calls `work(first, count)` for stretches that fit.
  template <typename Work>
  static void for_each_stretch(int64_t begin, int64_t end, const Work& work) {
    for (int64_t first = begin; first < end; first += longest_stretch) {
      work(first, std::min(longest_stretch, end - first));
    }
  }

  /// The numbers themselves if they are float32, and else a copy that lasts until the next call.
  const float* read(Source from, int64_t count) {
    if (!from.is_bf16()) {
      return from.as<float>();
    }
    convert(from, count, floats_.data());
    return floats_.data();
  }

  /// Calls `fill` with the place for `count` floats, which end up in `to`.
  template <typename Fill>
  void write(Target to, int64_t count, const Fill& fill) {
    fill(to.is_bf16() ? floats_.data() : to.as<float>());
    if (to.is_bf16()) {
      convert(floats_.data(), count, to);
    }
  }

 private:
  alignas(64) std::array<float, longest_stretch> floats_;
};

}  // namespace sidelight::cpu
