// A single-threaded matrix product for operands that are already laid out for it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "cpu/product/finish.hpp"

namespace sidelight::cpu {

/// One step along the depth of a product: a float32, or the bf16 numbers of two neighbouring depths. So one
/// layout serves both types.
using Word = float;

constexpr int64_t numbers_a_word(DType dtype) {
  return dtype == DType::bf16 ? 2 : 1;
}

/// c = finish(a * b + earlier), where b and c are a few vectors wide. The sums are float32.
struct PanelProduct {
  int64_t rows;
  int64_t depth;
  /// The multiplier's panel width, or a smaller multiple of its `column_multiple`.
  int64_t columns;
  const Word* a;
  int64_t a_row_stride;
  int64_t a_depth_stride;
  const Word* b;
  int64_t b_stride;
  Target c;
  int64_t c_stride;
  /// Null, or sums that are laid out as c is. They may be c itself.
  const float* earlier = nullptr;
  Finish finish;
  /// Memory that the next product needs. As much of it as time allows is fetched meanwhile, in this order.
  std::array<std::span<const std::byte>, 4> upcoming;
};

struct PanelMultiplier {
  /// Products are fastest for a multiple of this many rows.
  static constexpr int64_t rows_at_once = 6;
  static constexpr int64_t column_multiple = 16;
  static constexpr int64_t max_panel_width = 64;

  /// The most columns whose sums fit in this processor's registers.
  int64_t panel_width;
  /// Null for bf16 on a processor without its dot products.
  void (*multiply)(const PanelProduct&);

  /// How many words a block of a may have, to stay in the second-level cache beside the panels of b. That
  /// cache has 1 MiB or more with AVX-512, and as little as 256 KiB without.
  int64_t cached_words() const { return int64_t{1024} * (panel_width == max_panel_width ? 96 : 40); }
};

PanelMultiplier panel_multiplier(DType operands = DType::f32);

/// Finishes sums that are stored already.
void finish_rows(const Finish& finish, Target sums, int64_t rows, int64_t columns, int64_t stride);

}  // namespace sidelight::cpu
