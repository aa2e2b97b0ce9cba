#pragma once

#ifdef __CUDACC__
#include <cuda_bf16.h>
#endif

#include <array>
#include <cstring>

#include "cuda/kernels/launch.hpp"

namespace sidelight::cuda {

/// A thread takes this many neighbouring numbers where sizes allow, and otherwise one.
constexpr int wide = 8;

template <int Width>
using Lanes = std::array<float, Width>;

template <typename To, typename From>
SIDELIGHT_DEVICE To same_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

SIDELIGHT_DEVICE uint32_t rounded_to_bf16(float number) {
#ifdef __CUDACC__
  return __bfloat16_as_ushort(__float2bfloat16_rn(number));
#else
  const auto bits = same_bits<uint32_t>(number);
  return (bits & 0x7fffffffU) > 0x7f800000U ? 0x7fffU : (bits + 0x7fffU + ((bits >> 16) & 1)) >> 16;
#endif
}

/// An array of f32 or bf16, read and written as f32. These kernels wait for memory, not arithmetic, so the
/// type is an argument and one kernel serves every mixture.
struct Floats {
  void* data = nullptr;
  bool is_bf16 = false;

  SIDELIGHT_DEVICE bool exists() const { return data != nullptr; }

  SIDELIGHT_DEVICE float operator[](int64_t at) const {
    return is_bf16 ? same_bits<float>(uint32_t{static_cast<const uint16_t*>(data)[at]} << 16)
                   : static_cast<const float*>(data)[at];
  }

  SIDELIGHT_DEVICE void set(int64_t at, float number) const {
    if (is_bf16) {
      static_cast<uint16_t*>(data)[at] = static_cast<uint16_t>(rounded_to_bf16(number));
    } else {
      static_cast<float*>(data)[at] = number;
    }
  }

  /// `at` must be a multiple of the width.
  template <int Width>
  SIDELIGHT_DEVICE Lanes<Width> load(int64_t at) const {
    if constexpr (Width == 1) {
      return {(*this)[at]};
    } else {
      // No branch uses what was loaded, so that the loads of several tensors are in flight together.
      const Words low = words_at(at)[0];
      Words high{};
      if (!is_bf16) {
        high = words_at(at)[1];
      }
      Lanes<wide> lanes;
      SIDELIGHT_UNROLL
      for (int lane = 0; lane < wide; ++lane) {
        const uint32_t pair = low.bits[lane / 2];
        const uint32_t narrow = lane % 2 == 0 ? pair << 16 : pair & 0xffff0000U;
        const uint32_t whole = lane < 4 ? low.bits[lane % 4] : high.bits[lane % 4];
        lanes[lane] = same_bits<float>(is_bf16 ? narrow : whole);
      }
      return lanes;
    }
  }

  template <size_t Width>
  SIDELIGHT_DEVICE void store(int64_t at, const std::array<float, Width>& lanes) const {
    if constexpr (Width == 1) {
      set(at, lanes[0]);
    } else if (is_bf16) {
      words_at(at)[0] = {{packed(lanes[0], lanes[1]), packed(lanes[2], lanes[3]), packed(lanes[4], lanes[5]),
                          packed(lanes[6], lanes[7])}};
    } else {
      words_at(at)[0] = same_bits<Words>(Lanes<4>{lanes[0], lanes[1], lanes[2], lanes[3]});
      words_at(at)[1] = same_bits<Words>(Lanes<4>{lanes[4], lanes[5], lanes[6], lanes[7]});
    }
  }

 private:
  /// What one instruction moves.
  struct alignas(16) Words {
    std::array<uint32_t, 4> bits;
  };

  SIDELIGHT_DEVICE Words* words_at(int64_t at) const {
    return reinterpret_cast<Words*>(static_cast<char*>(data) + at * (is_bf16 ? 2 : 4));
  }
  static SIDELIGHT_DEVICE uint32_t packed(float first, float second) {
    return rounded_to_bf16(first) | (rounded_to_bf16(second) << 16);
  }
};

/// Applies a scalar formula to each lane.
template <typename Formula, size_t Width, typename... More>
SIDELIGHT_DEVICE std::array<float, Width> each_lane(const Formula& formula,
                                                    const std::array<float, Width>& first,
                                                    const More&... more) {
  std::array<float, Width> result;
  SIDELIGHT_UNROLL
  for (size_t lane = 0; lane < Width; ++lane) {
    result[lane] = formula(first[lane], more[lane]...);
  }
  return result;
}

template <int Width>
SIDELIGHT_DEVICE Lanes<Width> in_all_lanes(float number) {
  return each_lane([number](float) { return number; }, Lanes<Width>{});
}

/// Counts the threads of a grid of one row.
SIDELIGHT_DEVICE int64_t place_in_grid(Thread thread) {
  return int64_t{thread.column} * default_block_threads + thread.index;
}

}  // namespace sidelight::cuda
