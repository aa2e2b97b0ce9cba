#include "cpu/conv/winograd/transforms.hpp"

#include "cpu/conv/winograd/scheme.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE __BASE_FILE__
#include <hwy/foreach_target.h>

#include "cpu/vector_loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::winograd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using cpu::HWY_NAMESPACE::load;
using cpu::HWY_NAMESPACE::store;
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

/// matrix * square * transpose(matrix). `read` and `write` take an index in row-major order.
template <Matrix matrix, typename Read, typename Write>
HWY_INLINE void apply_on_both_axes(Read read, Write write) {
  Vector halfway[matrix.rows][matrix.columns];
  for (int column = 0; column < matrix.columns; ++column) {
    Vector values[matrix.columns];
    HWY_UNROLL(9)
    for (int row = 0; row < matrix.columns; ++row) {
      values[row] = read(row * matrix.columns + column);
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
      write(row * matrix.rows + column, combine<matrix>(column, values));
    }
  }
}

template <Matrix matrix, typename Number>
void to_points(const void* const* pixels, float* points, int64_t point_stride, int64_t channels) {
  for (int64_t channel = 0; channel < channels; channel += lanes) {
    apply_on_both_axes<matrix>(
        [=](int pixel) HWY_ATTR {
          return pixels[pixel] != nullptr
                     ? load(Floats(), static_cast<const Number*>(pixels[pixel]) + channel)
                     : hn::Zero(Floats());
        },
        [=](int point, Vector value)
            HWY_ATTR { hn::StoreU(value, Floats(), points + point * point_stride + channel); });
  }
}

template <Matrix matrix, typename Number>
void from_points(const float* points, int64_t point_stride, void* const* pixels, int64_t channels) {
  for (int64_t channel = 0; channel < channels; channel += lanes) {
    apply_on_both_axes<matrix.transposed()>(
        [=](int point) HWY_ATTR { return hn::LoadU(Floats(), points + point * point_stride + channel); },
        [=](int pixel, Vector value) HWY_ATTR {
          if (pixels[pixel] != nullptr) {
            store(value, Floats(), static_cast<Number*>(pixels[pixel]) + channel);
          }
        });
  }
}

template <Scheme scheme, typename Number>
Transforms applying_weights() {
  return {.points = scheme.source.rows * scheme.source.rows,
          .source_step = scheme.source_step,
          .source_padding = scheme.source_padding,
          .source = {scheme.source.columns, to_points<scheme.source, Number>, nullptr},
          .weights = {scheme.weights.columns, to_points<scheme.weights, float>, nullptr},
          .result = {scheme.result.columns, nullptr, from_points<scheme.result, Number>}};
}

template <Scheme forward, Scheme grad_input, typename Number>
Transforms for_pass(ConvPass pass) {
  if (pass == ConvPass::grad_input) {
    return applying_weights<grad_input, Number>();
  }
  Transforms transforms = applying_weights<forward, Number>();
  transforms.result.to_points = to_points<forward.result, Number>;
  transforms.weights.from_points = from_points<forward.weights, float>;
  return transforms;
}

template <typename Number>
Transforms for_shape(const ConvShape& shape, ConvPass pass) {
  if (shape.out_height() <= 2 && shape.out_width() <= 2) {
    return shape.stride == 1
               ? for_pass<tiny_unit_stride_scheme(), reversed(tiny_unit_stride_scheme()), Number>(pass)
               : for_pass<tiny_strided_scheme(), reversed(tiny_strided_scheme()), Number>(pass);
  }
  return shape.stride == 1
             ? for_pass<unit_stride_scheme({0, 1, 2}), unit_stride_scheme({2, 1, 0}), Number>(pass)
             : for_pass<strided_forward_scheme(), strided_grad_input_scheme(), Number>(pass);
}

Transforms select_transforms(const ConvShape& shape, ConvPass pass) {
  return shape.dtype == DType::bf16 ? for_shape<BFloat16>(shape, pass) : for_shape<float>(shape, pass);
}

}  // namespace
}  // namespace sidelight::cpu::winograd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sidelight::cpu::winograd {

HWY_EXPORT(select_transforms);

Transforms transforms_for(const ConvShape& shape, ConvPass pass) {
  return HWY_DYNAMIC_DISPATCH(select_transforms)(shape, pass);
}

}  // namespace sidelight::cpu::winograd
#endif
