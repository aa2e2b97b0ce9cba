// The log-determinant and the inverse of S = L D L', in float64. A pivot that is not positive gives NaN.
#pragma once

#include <cmath>

#include "cuda/kernels/floats.hpp"

namespace sidelight::cuda {

/// Two square matrices in global memory, since 256 x 256 doubles exceed any block's shared memory.
struct CholeskyFactors {
  int64_t size;
  /// Starts as the lower triangle of S, and ends with D on its diagonal.
  double* reduced;
  /// The lower triangle of the inverse of L.
  double* inverse_factor;

  SIDELIGHT_DEVICE double pivot(int64_t step) const {
    const double value = reduced[step * size + step];
    return value > 0 ? value : NAN;
  }
};

/// One block. Step j only reads column j of one matrix and row j of the other, so it needs one barrier.
struct Cholesky {
  static constexpr int threads = 512;
  static constexpr int across = 32;
  struct Shared {};

  const float* matrix;
  CholeskyFactors factors;
  float* log_determinant;

  SIDELIGHT_DEVICE void operator()(Thread thread, Shared& /*shared*/) const {
    const int64_t size = factors.size;
    for (int64_t at = thread.index; at < size * size; at += threads) {
      const int64_t mirrored = at % size * size + at / size;
      factors.reduced[at] = (double{matrix[at]} + matrix[mirrored]) / 2;
      factors.inverse_factor[at] = at == mirrored ? 1 : 0;
    }
    barrier();
    for (int64_t step = 0; step < size; ++step) {
      eliminate(thread, step);
      barrier();
    }
    if (thread.index == 0) {
      double sum = 0;
      for (int64_t step = 0; step < size; ++step) {
        sum += log(factors.pivot(step));
      }
      *log_determinant = static_cast<float>(sum);
    }
  }

 private:
  SIDELIGHT_DEVICE void eliminate(Thread thread, int64_t step) const {
    const int64_t size = factors.size;
    const double pivot = factors.pivot(step);
    for (int64_t row = step + 1 + thread.index / across; row < size; row += threads / across) {
      const double multiple = factors.reduced[row * size + step] / pivot;
      for (int64_t column = thread.index % across; column <= row; column += across) {
        if (column <= step) {
          factors.inverse_factor[row * size + column] -=
              multiple * factors.inverse_factor[step * size + column];
        } else {
          factors.reduced[row * size + column] -= multiple * factors.reduced[column * size + step];
        }
      }
    }
  }
};

struct InverseFromFactors {
  CholeskyFactors factors;
  float* inverse;

  SIDELIGHT_DEVICE void operator()(Thread thread) const {
    const int64_t size = factors.size;
    const int64_t row = place_in_grid(thread) / size;
    const int64_t column = place_in_grid(thread) % size;
    if (row >= size) {
      return;
    }
    double sum = 0;
    for (int64_t step = row > column ? row : column; step < size; ++step) {
      const double* line = factors.inverse_factor + step * size;
      sum += line[row] * line[column] / factors.pivot(step);
    }
    inverse[row * size + column] = static_cast<float>(sum);
  }
};

SIDELIGHT_KERNEL(Cholesky)
SIDELIGHT_KERNEL(InverseFromFactors)

}  // namespace sidelight::cuda
