#include "strided.hpp"

#include <algorithm>
#include <bit>

#include "graph/bfloat16.hpp"

namespace sidelight::emulator {
namespace {

template <typename T, typename Visitor>
void for_each_as(const Strided& tensor, const Visitor& visit) {
  T* first = static_cast<T*>(const_cast<void*>(tensor.data));
  const auto [sizes, strides] = std::pair(tensor.sizes, tensor.strides);
  for (int64_t a = 0; a < sizes[0]; ++a) {
    for (int64_t b = 0; b < sizes[1]; ++b) {
      for (int64_t c = 0; c < sizes[2]; ++c) {
        for (int64_t d = 0; d < sizes[3]; ++d) {
          visit(first[a * strides[0] + b * strides[1] + c * strides[2] + d * strides[3]]);
        }
      }
    }
  }
}

template <typename Visitor>
void for_each(const Strided& tensor, const Visitor& visit) {
  if (tensor.element == Element::bf16) {
    for_each_as<BFloat16>(tensor, visit);
  } else {
    for_each_as<float>(tensor, visit);
  }
}

}  // namespace

Bytes Strided::extent() const {
  int64_t last = 0;
  for (int axis = 0; axis < 4; ++axis) {
    last += (sizes[axis] - 1) * strides[axis];
  }
  return bytes_at(data, (last + 1) * (element == Element::bf16 ? 2 : 4));
}

bool Strided::is_injective() const {
  std::array order{0, 1, 2, 3};
  std::ranges::sort(order, {}, [&](int axis) { return strides[axis]; });
  int64_t covered = 1;
  for (const int axis : order) {
    if (sizes[axis] > 1 && strides[axis] < covered) {
      return false;
    }
    covered += (sizes[axis] - 1) * strides[axis];
  }
  return true;
}

Strided Strided::permuted(const std::array<int, 4>& order) const {
  Strided result = *this;
  for (int axis = 0; axis < 4; ++axis) {
    result.sizes[axis] = sizes[order[axis]];
    result.strides[axis] = strides[order[axis]];
  }
  return result;
}

std::vector<float> Strided::read() const {
  std::vector<float> values(count());
  float* next = values.data();
  for_each(*this, [&](auto stored) { *next++ = static_cast<float>(stored); });
  return values;
}

void Strided::write(const std::vector<float>& values) const {
  const float* next = values.data();
  for_each(*this, [&]<typename T>(T& stored) { stored = static_cast<T>(*next++); });
}

float rounded_to_bf16(float number) {
  return BFloat16(number);
}

float rounded_to_tf32(float number) {
  return std::bit_cast<float>(std::bit_cast<uint32_t>(number) & 0xffffe000U);
}

// These two see only the emulator's own copies, and are most of its time.

[[gnu::no_sanitize("address", "undefined")]] float dot(const float* a, const float* b, int64_t count) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t index = 0; index < count; ++index) {
    sum += a[index] * b[index];
  }
  return sum;
}

[[gnu::no_sanitize("address", "undefined")]] void add_scaled(float* sums, float factor, const float* terms,
                                                             int64_t count) {
#pragma omp simd
  for (int64_t index = 0; index < count; ++index) {
    sums[index] += factor * terms[index];
  }
}

}  // namespace sidelight::emulator
