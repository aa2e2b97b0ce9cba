// An operand of a library call: dimensions and strides over device memory.
#pragma once

#include <array>
#include <vector>

#include "memory.hpp"

namespace sidelight::emulator {

enum class Element { f32, bf16 };

struct Strided {
  using Axes = std::array<int64_t, 4>;

  const void* data = nullptr;
  Element element = Element::f32;
  Axes sizes{};
  /// In elements.
  Axes strides{};

  int64_t count() const { return sizes[0] * sizes[1] * sizes[2] * sizes[3]; }
  /// From the first element to the last.
  Bytes extent() const;
  /// Whether no two indices share an address.
  bool is_injective() const;
  Strided permuted(const std::array<int, 4>& order) const;

  /// The elements in row-major order of the indices.
  std::vector<float> read() const;
  void write(const std::vector<float>& values) const;
};

float rounded_to_bf16(float number);
/// Ten bits of mantissa, which is what tensor cores keep of a float32.
float rounded_to_tf32(float number);

/// Both in float32, as the libraries accumulate.
float dot(const float* a, const float* b, int64_t count);
void add_scaled(float* sums, float factor, const float* terms, int64_t count);

}  // namespace sidelight::emulator
