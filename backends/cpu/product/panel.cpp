#include "cpu/product/panel.hpp"

#include <hwy/cache_control.h>

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE __BASE_FILE__
#include <hwy/foreach_target.h>

#include "cpu/normal-inl.hpp"
#include "cpu/vector_loops-inl.hpp"
// Last, since the loops above have variables of these names.
#include "cpu/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::HWY_NAMESPACE {
namespace {

/// Six rows of sums take 24 of 32 registers, or 12 of 16.
constexpr int panel_vectors = HWY_REGISTERS >= 32 ? 4 : 2;
static_assert(panel_vectors * lanes <= PanelMultiplier::max_panel_width);

constexpr size_t line_bytes = 64;

/// Takes a cache line for each step of the depth from the upcoming memory. Where there is none, `b` stands
/// in.
HWY_INLINE const std::byte* take_upcoming(PanelProduct& product) {
  for (std::span<const std::byte>& memory : product.upcoming) {
    if (!memory.empty()) {
      const std::byte* start = memory.data();
      memory = memory.subspan(std::min(product.depth * line_bytes, memory.size()));
      return start;
    }
  }
  return reinterpret_cast<const std::byte*>(product.b);
}

template <bool is_bf16>
HWY_INLINE Vector add_product(Vector sum, Vector a, Vector b) {
#if HWY_NATIVE_DOT_BF16 && HWY_ARCH_X86
  if constexpr (is_bf16) {
    const hn::Repartition<hwy::bfloat16_t, Floats> halves;
    Vector unused = sum;
    return hn::ReorderWidenMulAccumulate(Floats(), hn::BitCast(halves, a), hn::BitCast(halves, b), sum,
                                         unused);
  }
#endif
  return hn::MulAdd(a, b, sum);
}

/// Sums that stay in registers, so each loop over them is unrolled.
template <typename Tag, int rows, int vectors>
struct Tile {
  hn::Vec<Tag> sums[rows * vectors];
  int64_t stride;

  /// Calls `visit(sum, element, column)`.
  template <typename Visit>
  HWY_INLINE void for_each(const Visit& visit) {
    HWY_UNROLL(24)
    for (int index = 0; index < rows * vectors; ++index) {
      const int64_t column = index % vectors * hn::MaxLanes(Tag());
      visit(sums[index], index / vectors * stride + column, column);
    }
  }

  template <typename Number>
  HWY_INLINE void add(const Number* terms) {
    for_each([=](auto& sum, int64_t at, int64_t) HWY_ATTR { sum = hn::Add(sum, load(Tag(), terms + at)); });
  }

  HWY_INLINE void add_to_each_row(const float* terms) {
    for_each([=](auto& sum, int64_t, int64_t at) HWY_ATTR { sum = hn::Add(sum, load(Tag(), terms + at)); });
  }

  template <typename Number>
  HWY_INLINE void store_in(Number* result) {
    for_each([=](auto& sum, int64_t at, int64_t) HWY_ATTR { store(sum, Tag(), result + at); });
  }

  /// All but GELU, which needs too many registers. The tile starts at that element of the result.
  HWY_INLINE void finish_and_store(const Finish& finish, Target result, int64_t element, int64_t column) {
    if (finish.bias != nullptr) {
      add_to_each_row(finish.bias + column);
    }
    if (const float* scale = finish.scale) {
      for_each([=](auto& sum, int64_t, int64_t at)
                   HWY_ATTR { sum = hn::Mul(sum, load(Tag(), scale + column + at)); });
    }
    if (finish.shift != nullptr) {
      add_to_each_row(finish.shift + column);
    }
    if (const Source addend = finish.addend) {
      addend.is_bf16() ? add(addend.as<BFloat16>() + element) : add(addend.as<float>() + element);
    }
    if (finish.activation == Activation::relu) {
      // Max would turn NaN into 0, and hide a divergence.
      for_each([](auto& sum, int64_t, int64_t)
                   HWY_ATTR { sum = hn::IfThenZeroElse(hn::Lt(sum, hn::Zero(Tag())), sum); });
    }
    result.is_bf16() ? store_in(result.as<BFloat16>() + element) : store_in(result.as<float>() + element);
  }
};

void apply_gelu(Target sums, int64_t rows, int64_t columns, int64_t stride) {
  for (int64_t row = 0; row < rows; ++row) {
    const Target numbers = sums + row * stride;
    for_each_vector(columns, [=](auto tag, int64_t at) HWY_ATTR {
      store(gelu_of(tag, load(tag, numbers + at)), tag, numbers + at);
    });
  }
}

void finish_stored(Finish finish, Target sums, int64_t rows, int64_t columns, int64_t stride) {
  for (int64_t row = 0; row < rows; ++row) {
    for_each_vector(columns, [=](auto tag, int64_t column) HWY_ATTR {
      const int64_t element = row * stride + column;
      Tile<decltype(tag), 1, 1>{{load(tag, sums + element)}, stride}.finish_and_store(finish, sums, element,
                                                                                      column);
    });
  }
  if (finish.activation == Activation::gelu) {
    apply_gelu(sums, rows, columns, stride);
  }
}

/// Computes `rows` rows from `first_row` on.
template <bool is_bf16, int rows, int vectors>
HWY_INLINE void multiply_rows(PanelProduct& product, int64_t first_row) {
  const std::byte* upcoming = take_upcoming(product);
  const Word* a = product.a + first_row * product.a_row_stride;
  const Word* b = product.b;
  const int64_t corner = first_row * product.c_stride;

  Tile<Floats, rows, vectors> tile;
  tile.stride = product.c_stride;
  tile.for_each([&](Vector& sum, int64_t at, int64_t) HWY_ATTR {
    sum = hn::Zero(Floats());
    hwy::Prefetch((product.c + (corner + at)).as<std::byte>());
  });
  HWY_UNROLL(2)
  for (int64_t step = 0; step < product.depth; ++step) {
    HWY_UNROLL(6)
    for (int row = 0; row < rows; ++row) {
      const Vector factor = hn::Set(Floats(), a[row * product.a_row_stride]);
      HWY_UNROLL(4)
      for (int vector = 0; vector < vectors; ++vector) {
        Vector& sum = tile.sums[row * vectors + vector];
        sum = add_product<is_bf16>(sum, factor, load(Floats(), b + vector * lanes));
      }
    }
    __builtin_prefetch(upcoming + step * line_bytes, /*for writing*/ 0, /*into the second level*/ 2);
    a += product.a_depth_stride;
    b += product.b_stride;
  }
  if (product.earlier != nullptr) {
    tile.add(product.earlier + corner);
  }
  tile.finish_and_store(product.finish, product.c, corner, 0);
}

template <bool is_bf16, int vectors>
void multiply(const PanelProduct& given) {
  if constexpr (vectors > 1) {
    if (given.columns < vectors * lanes) {
      multiply<is_bf16, vectors - 1>(given);
      return;
    }
  }
  // No store can alias a copy, so its fields stay in registers.
  PanelProduct product = given;
  int64_t row = 0;
  for (; row + PanelMultiplier::rows_at_once <= product.rows; row += PanelMultiplier::rows_at_once) {
    multiply_rows<is_bf16, PanelMultiplier::rows_at_once, vectors>(product, row);
  }
  if (row + 4 <= product.rows) {
    multiply_rows<is_bf16, 4, vectors>(product, row);
    row += 4;
  }
  if (row + 2 <= product.rows) {
    multiply_rows<is_bf16, 2, vectors>(product, row);
    row += 2;
  }
  if (row < product.rows) {
    multiply_rows<is_bf16, 1, vectors>(product, row);
  }
  if (product.finish.activation == Activation::gelu) {
    apply_gelu(product.c, product.rows, product.columns, product.c_stride);
  }
}

PanelMultiplier select_multiplier(DType operands) {
  if (operands == DType::f32) {
    return {panel_vectors * lanes, multiply<false, panel_vectors>};
  }
#if HWY_NATIVE_DOT_BF16 && HWY_ARCH_X86
  return {panel_vectors * lanes, multiply<true, panel_vectors>};
#else
  return {panel_vectors * lanes, nullptr};
#endif
}

}  // namespace
}  // namespace sidelight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sidelight::cpu {

HWY_EXPORT(select_multiplier);
HWY_EXPORT(finish_stored);

PanelMultiplier panel_multiplier(DType operands) {
  return HWY_DYNAMIC_DISPATCH(select_multiplier)(operands);
}

void finish_rows(const Finish& finish, Target sums, int64_t rows, int64_t columns, int64_t stride) {
  HWY_DYNAMIC_DISPATCH(finish_stored)(finish, sums, rows, columns, stride);
}

}  // namespace sidelight::cpu
#endif
