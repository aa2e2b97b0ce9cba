#pragma once

#include "runtime/backend.hpp"

namespace sidelight {

/// The best rates that a backend's own kernels reach on large, plain work.
struct Peak {
  /// Of a square matrix product.
  double flops_per_s = 0;
  /// Read and written by a copy that no cache holds.
  double bytes_per_s = 0;
};

/// The best of `runs` timings each.
Peak measure_peak(Backend& backend, DType precision, int64_t runs);

/// Times a launch by itself.
class LaunchTimer {
 public:
  LaunchTimer(Backend& backend, const Launch& launch);

  /// Runs it. A GPU runs it several times in a row, since one start and wait take longer than many a kernel.
  double seconds() const;

 private:
  Backend& backend_;
  size_t repeats_;
  std::function<void()> program_;
};

}  // namespace sidelight
