#pragma once

#include <algorithm>
#include <cstdint>

namespace sidelight::cpu {

/// The sum of term(x) over a run. Short stretches are added up as float vectors, and those as doubles,
/// which is both quick and accurate at any length.
template <typename Term>
double sum_of(const float* x, int64_t length, Term term) {
  constexpr int64_t stretch = 256;
  double total = 0;
  for (int64_t begin = 0; begin < length; begin += stretch) {
    const int64_t end = std::min(begin + stretch, length);
    float subtotal = 0;
#pragma omp simd reduction(+ : subtotal)
    for (int64_t at = begin; at < end; ++at) {
      subtotal += term(x[at]);
    }
    total += subtotal;
  }
  return total;
}

inline double sum_of(const float* x, int64_t length) {
  return sum_of(x, length, [](float value) { return value; });
}

inline double sum_of_squares(const float* x, int64_t length) {
  return sum_of(x, length, [](float value) { return value * value; });
}

}  // namespace sidelight::cpu
