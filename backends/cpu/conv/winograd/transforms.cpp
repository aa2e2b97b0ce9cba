#include "cpu/conv/winograd/transforms.hpp"

#include "cpu/conv/winograd/scheme.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/conv/winograd/transforms.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::winograd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, line_floats>;
using Vector = hn::Vec<Floats>;
constexpr int64_t lanes = hn::MaxLanes(Floats());

/// One row of a matrix times a column of vectors. Once unrolled, the tests on the factors cost nothing.
template <Matrix matrix>
HWY_INLINE Vector combine(int row, const Vector* values) {
  Vector sum = hn::Zero(Floats());
  bool is_first = true;
  HWY_UNROLL(9)
  for (int column = matrix.columns - 1; column >= 0; --column) {
    const float factor = matrix.at[row][column];
    if (factor == 0) {
      continue;
    }
    const Vector factors = hn::Set(Floats(), factor);
    sum = is_first ? hn::Mul(factors, values[column]) : hn::MulAdd(factors, values[column], sum);
    is_first = false;
  }
  return sum;
}

/// matrix * square * transpose(matrix). `load` and `store` take an index in row-major order.
template <Matrix matrix, typename Load, typename Store>
HWY_INLINE void apply_on_both_axes(Load load, Store store) {
  Vector halfway[matrix.rows][matrix.columns];
  for (int column = 0; column < matrix.columns; ++column) {
    Vector values[matrix.columns];
    HWY_UNROLL(9)
    for (int row = 0; row < matrix.columns; ++row) {
      values[row] = load(row * matrix.columns + column);
    }
    HWY_UNROLL(9)
    for (int row = 0; row < matrix.rows; ++row) {
      halfway[row][column] = combine<matrix>(row, values);
    }
  }
  for (int row = 0; row < matrix.rows; ++row) {
    Vector values[matrix.columns];
    HWY_UNROLL(9)
    for (int column = 0; column < matrix.columns; ++column) {
      values[column] = halfway[row][column];
    }
    HWY_UNROLL(9)
    for (int column = 0; column < matrix.rows; ++column) {
      store(row * matrix.rows + column, combine<matrix>(column, values));
    }
  }
}

template <Matrix matrix>
void to_points(const float* const* pixels, float* points, int64_t point_stride, int64_t channels) {
  for (int64_t channel = 0; channel < channels; channel += lanes) {
    apply_on_both_axes<matrix>(
        [=](int pixel) HWY_ATTR {
          return pixels[pixel] != nullptr ? hn::LoadU(Floats(), pixels[pixel] + channel) : hn::Zero(Floats());
        },
        [=](int point, Vector value)
            HWY_ATTR { hn::StoreU(value, Floats(), points + point * point_stride + channel); });
  }
}

template <Matrix matrix>
void from_points(const float* points, int64_t point_stride, float* const* pixels, int64_t channels) {
  for (int64_t channel = 0; channel < channels; channel += lanes) {
    apply_on_both_axes<matrix.transposed()>(
        [=](int point) HWY_ATTR { return hn::LoadU(Floats(), points + point * point_stride + channel); },
        [=](int pixel, Vector value) HWY_ATTR {
          if (pixels[pixel] != nullptr) {
            hn::StoreU(value, Floats(), pixels[pixel] + channel);
          }
        });
  }
}

template <Matrix matrix>
constexpr Transform transform = {matrix.columns, to_points<matrix>, from_points<matrix>};

template <Scheme scheme>
constexpr Transforms transforms = {.points = scheme.source.rows * scheme.source.rows,
                                   .source_step = scheme.source_step,
                                   .source_padding = scheme.source_padding,
                                   .source = transform<scheme.source>,
                                   .weights = transform<scheme.weights>,
                                   .result = transform<scheme.result>};

Transforms select_transforms(int64_t stride, ConvPass pass) {
  if (pass == ConvPass::grad_input) {
    return stride == 1 ? transforms<unit_stride_scheme({2, 1, 0})> : transforms<strided_grad_input_scheme()>;
  }
  return stride == 1 ? transforms<unit_stride_scheme({0, 1, 2})> : transforms<strided_forward_scheme()>;
}

}  // namespace
}  // namespace sidelight::cpu::winograd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sidelight::cpu::winograd {

HWY_EXPORT(select_transforms);

Transforms transforms_for(int64_t stride, ConvPass pass) {
  return HWY_DYNAMIC_DISPATCH(select_transforms)(stride, pass);
}

}  // namespace sidelight::cpu::winograd
#endif
