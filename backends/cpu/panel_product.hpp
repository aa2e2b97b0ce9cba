// A single-threaded matrix product for operands that are already laid out for it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "graph/bfloat16.hpp"

namespace sidelight::cpu {

/// Two neighbours along the depth of a product. They take one step, and the room of one float.
using Bf16Pair = std::array<BFloat16, 2>;

/// c = a * b, or c += a * b, where b and c are a few vectors wide. Strides are in elements.
template <typename Operand, typename Result>
struct PanelProductOf {
  int64_t rows;
  int64_t depth;
  /// The multiplier's panel width, or a smaller multiple of its `column_multiple`.
  int64_t columns;
  const Operand* a;
  int64_t a_row_stride;
  int64_t a_depth_stride;
  const Operand* b;
  int64_t b_stride;
  Result* c;
  int64_t c_stride;
  bool accumulate = false;
  /// Memory that the next product needs. As much of it as time allows is fetched meanwhile, in this order.
  std::array<std::span<const std::byte>, 3> upcoming;
};

using PanelProduct = PanelProductOf<float, float>;

struct PanelMultiplier {
  /// Products are fastest for a multiple of this many rows.
  static constexpr int64_t rows_at_once = 6;
  static constexpr int64_t column_multiple = 16;
  static constexpr int64_t max_panel_width = 64;

  /// The most columns whose sums fit in this processor's registers.
  int64_t panel_width;
  void (*multiply)(const PanelProduct&);
  /// These sum in float32 too. They are null unless the processor has bf16 dot products.
  void (*multiply_pairs)(const PanelProductOf<Bf16Pair, float>&) = nullptr;
  void (*multiply_pairs_to_bf16)(const PanelProductOf<Bf16Pair, BFloat16>&) = nullptr;
};

PanelMultiplier panel_multiplier();

}  // namespace sidelight::cpu
