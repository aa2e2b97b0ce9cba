// A single-threaded matrix product for operands that are already laid out for it.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace sidelight::cpu {

/// c = a * b, or c += a * b, where b and c are a few vectors wide. Strides are in floats.
struct PanelProduct {
  int64_t rows;
  int64_t depth;
  /// The multiplier's panel width, or a smaller multiple of its `column_multiple`.
  int64_t columns;
  const float* a;
  int64_t a_row_stride;
  int64_t a_depth_stride;
  const float* b;
  int64_t b_stride;
  float* c;
  int64_t c_stride;
  bool accumulate = false;
  /// Memory that the next product needs. As much of it as time allows is fetched meanwhile, in this order.
  std::array<std::span<const float>, 3> upcoming;
};

struct PanelMultiplier {
  /// Products are fastest for a multiple of this many rows.
  static constexpr int64_t rows_at_once = 6;
  static constexpr int64_t column_multiple = 16;
  static constexpr int64_t max_panel_width = 64;

  /// The most columns whose sums fit in this processor's registers.
  int64_t panel_width;
  void (*multiply)(const PanelProduct&);
};

PanelMultiplier panel_multiplier();

}  // namespace sidelight::cpu
