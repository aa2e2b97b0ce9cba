// Every shape is oblong, so that a swapped stride or a missing transpose shows.
#include <fmt/format.h>

#include <cmath>

#include "verify/call_inputs.hpp"
#include "verify/op_cases.hpp"
#include "verify/synthetic_batches.hpp"

namespace sidelight {
namespace {

using In = const Tensors&;
using Cases = std::vector<OpCase>;

OpCase convolution(const char* name, const Shape& x, const Shape& weight, int64_t stride, int64_t padding) {
  return of(fmt::format("conv2d, {}", name), {x, weight},
            [=](In in) { return conv2d(in[0], in[1], stride, padding, x[3] / weight[1]); });
}

Cases convolution_cases() {
  return {
      convolution("3-channel stem", {3, 22, 18, 3}, {16, 3, 7, 7}, 2, 3),
      convolution("13-channel stem", {3, 9, 12, 13}, {8, 13, 3, 3}, 1, 1),
      convolution("patches", {3, 16, 24, 3}, {24, 3, 8, 8}, 8, 0),
      convolution("16 to 24 channels", {3, 7, 10, 16}, {24, 16, 3, 3}, 1, 1),
      convolution("12 to 20 channels", {3, 7, 10, 12}, {20, 12, 3, 3}, 1, 1),
      convolution("64 channels", {2, 4, 6, 64}, {64, 64, 3, 3}, 1, 1),
      convolution("strided", {3, 9, 12, 16}, {32, 16, 3, 3}, 2, 1),
      convolution("1x1", {3, 5, 7, 40}, {16, 40, 1, 1}, 1, 0),
      convolution("1x1 and strided", {3, 6, 9, 16}, {40, 16, 1, 1}, 2, 0),
      convolution("of one pixel", {5, 1, 1, 16}, {24, 16, 3, 3}, 1, 1),
      convolution("depthwise, 16 channels", {3, 9, 6, 16}, {16, 1, 7, 7}, 1, 3),
      convolution("depthwise, 12 channels", {3, 6, 9, 12}, {12, 1, 3, 3}, 2, 1),
  };
}

OpCase product(const Shape& stack, int64_t rows, int64_t terms, int64_t columns, bool transpose_a,
               bool transpose_b) {
  const auto matrices = [&](int64_t down, int64_t across, bool is_transposed) {
    Shape shape = stack;
    shape.insert(shape.end(), {is_transposed ? across : down, is_transposed ? down : across});
    return shape;
  };
  const std::vector<Shape> shapes{matrices(rows, terms, transpose_a), matrices(terms, columns, transpose_b)};
  return of(fmt::format("matmul {}{} {}{}", format_shape(shapes[0]), transpose_a ? "'" : "",
                        format_shape(shapes[1]), transpose_b ? "'" : ""),
            shapes, [=](In x) {
              return apply_op("matmul", x, {{"transpose_a", transpose_a}, {"transpose_b", transpose_b}})[0];
            });
}

Cases matrix_cases() {
  Cases cases{product({}, 136, 40, 72, false, true), product({}, 67, 301, 35, true, false),
              product({3}, 24, 40, 16, false, false), product({3, 2}, 13, 21, 17, true, true)};
  for (const int64_t size : {64, 131, 256}) {
    cases.push_back(of(fmt::format("log_determinant of {}", size), {{size, size}}, [=](In x) {
      return log_determinant(x[0] * (0.5 / std::sqrt(static_cast<double>(size))) + 2 * identity(x[0], size));
    }));
  }
  return cases;
}

/// Every score is near -120, where exp() gives 0 and exp(-score) overflows in float32.
Tensor with_negative_scores(const Tensor& qkv, int64_t heads) {
  const int64_t width = qkv.size(2) / 3;
  const int64_t head = width / heads;
  const double entry = std::sqrt(120 * std::sqrt(static_cast<double>(head)));
  Numbers kept(3 * width, 1);
  Numbers added(3 * width, 0);
  for (int64_t first = 0; first < 2 * width; first += head) {
    kept[first] = 0;
    added[first] = first < width ? entry : -entry;
  }
  return qkv * constant(qkv, {3 * width}, kept) + constant(qkv, {3 * width}, added);
}

OpCase attention_case(int64_t images, int64_t tokens, int64_t heads, int64_t head, bool is_negative = false) {
  return of(fmt::format("attention, {} x {} tokens, {} heads of {}{}", images, tokens, heads, head,
                        is_negative ? ", negative" : ""),
            {{images, tokens, 3 * heads * head}},
            [=](In x) { return attention(is_negative ? with_negative_scores(x[0], heads) : x[0], heads); });
}

Cases attention_cases() {
  constexpr bool negative = true;
  return {fused(attention_case(4, 197, 2, 64)),
          fused(attention_case(4, 257, 1, 64)),
          fused(attention_case(4, 197, 1, 64, negative)),
          fused(attention_case(4, 257, 1, 64, negative)),
          fused(attention_case(4, 37, 3, 8)),
          fused(attention_case(2, 50, 2, 128)),
          fused(of("attention, 20 queries to 50 keys", {{2, 20, 32}, {2, 50, 32}, {2, 50, 32}},
                   [](In x) { return attention(x[0], x[1], x[2], 2); })),
          attention_case(2, 37, 3, 8),
          attention_case(4, 37, 3, 12),
          attention_case(3, 64, 2, 16),
          attention_case(2, 192, 1, 32),
          attention_case(1, 197, 2, 64),
          attention_case(2, 37, 3, 24, negative),
          attention_case(2, 64, 2, 64, negative),
          attention_case(1, 192, 2, 16, negative)};
}

/// Just past 65,535, the most blocks along a grid's second or third axis, and past as many tiles of 32 rows.
Cases limit_cases() {
  constexpr int64_t many = 65540;
  return {product({many}, 2, 3, 1, false, false), product({}, 32 * many, 1, 1, false, true),
          convolution("more images than a grid has rows", {many, 1, 1, 2}, {3, 2, 1, 1}, 1, 0),
          fused(attention_case(many, 2, 1, 8))};
}

Cases row_cases() {
  return {
      of("top_k, 200 of thousands", {{5, 5003}}, [](In x) { return top_k(x[0], 200).values; }),
      // The gradient shows which of the tied entries were taken: some 160 are above the tie, and 1400 in it.
      of("top_k, 200 of thousands, with ties", {{5, 3001}},
         [](In x) {
           return top_k(x[0] - stop_gradient(clamp(x[0], 0, 1.6)) * equal(clamp(x[0], 0, 1.6), x[0]), 200)
               .values;
         }),
      of("sum of many blocks", {{70001, 3}}, [](In x) { return sum(x[0] + 1) + sum(x[0] + 1, 0); }),
      of("squared_norm of many blocks", {{70001}, {3}, {129, 65}},
         [](In x) { return apply_op("squared_norm", x)[0]; }),
      of("batch_norm, off centre", {{5, 31, 29, 16}, {16}, {16}},
         [](In x) { return batch_norm(x[0] + 30, x[1], x[2]).output; }),
      of("batch_norm's statistics", {{1301, 20}, {20}, {20}},
         [](In x) {
           const sl::Normalised normalized = batch_norm(x[0] + 1, x[1], x[2]);
           return sl::concat({normalized.mean, normalized.variance}, 0);
         }),
      of("layer_norm of long rows", {{7, 2050}, {2050}, {2050}},
         [](In x) { return layer_norm(x[0], x[1], x[2]); }),
      of("interpolation", {{301, 13}, {301, 13}, {}},
         [](In x) { return stop_gradient(x[0] + x[2] * (x[1] - x[0])); }),
  };
}

/// Convolutions come first and last, so that in bf16 all between them is bf16 too, both ways.
Cases layer_cases(int64_t channels) {
  const Shape images{3, 9, 6, channels};
  const Shape filters{channels, channels, 3, 3};
  const Shape column{channels};
  const Shape matrix{channels, channels};
  const auto convolve = [](const Tensor& x, const Tensor& weight) { return conv2d(x, 0.1 * weight, 1, 1); };
  const auto name = [&](const char* layer) { return fmt::format("{}, {} channels", layer, channels); };
  return {
      of(name("residual blocks"), {images, filters, column, column},
         [=](In x) {
           const auto branch = [&](const Tensor& from) {
             return batch_norm(convolve(from, x[1]), x[2], x[3]).output;
           };
           const Tensor first = relu(branch(x[0]));
           const Tensor second = relu(branch(relu(branch(first))) + first);
           return convolve(relu(branch(second) + branch(second * 0.5)) + second, x[1]);
         }),
      of(name("pooling"), {images, filters},
         [=](In x) {
           return global_average_pool(convolve(max_pool2d(relu(convolve(x[0], x[1])), 3, 2, 1), x[1]));
         }),
      of(name("frozen norms"), {images, filters, column, column},
         [=](In x) {
           const auto branch = [&](const Tensor& from) { return convolve(from, x[1]) * x[2] + x[3]; };
           const Tensor first = relu(branch(x[0]));
           return stop_gradient(convolve(branch(relu(branch(first) + first)), x[1]));
         }),
      of(name("two views of convolutions"), {images, images, filters, filters},
         [=](In x) {
           const auto encode = [&](const Tensor& view) {
             return conv2d(conv2d(view, x[2], 1, 1), x[3], 1, 1);
           };
           return encode(x[0]) - encode(x[1]);
         }),
      of(name("a transformer block"), {{3, 11, channels}, {3 * channels, channels}, matrix, column, column},
         [](In x) {
           const auto project = [&](const Tensor& from) { return linear(from, 0.2 * x[2]) + x[3]; };
           const Tensor tokens =
               x[0] + project(attention(linear(layer_norm(x[0], x[3], x[4]), 0.2 * x[1]), 2));
           return tokens + project(gelu(project(layer_norm(tokens, x[4], x[3])))) * x[4];
         }),
      of(name("layout between products"), {{3, 10, channels}, matrix},
         [](In x) {
           const Tensor moved = slice(permute(linear(x[0], x[1]), {1, 0, 2}), 0, 1, 9, 2);
           return linear(moved, x[1]);
         }),
  };
}

Tensor augmented(CaseInputs& inputs, In statistics, DType samples, const char* interpolation) {
  const int64_t channels = statistics[0].size(0);
  const TensorType type{samples, {12, 23, 31, channels}};
  const double range = pixel_range({23, 31, channels, samples});
  Random random(channels, name_of(samples));
  const Tensor images = inputs.add("images", random_images(type, random));
  const Tensor draws = inputs.add("draws", varied_draws(type, random));
  return stop_gradient(apply_op(
      "augment",
      {images, draws, range * (0.5 + 0.1 * statistics[0]), range * (0.2 + 0.1 * square(statistics[1]))},
      {{"size", Integers{18, 14}}, {"interpolation", interpolation}})[0]);
}

Cases augment_cases() {
  Cases cases;
  for (const DType samples : {DType::u8, DType::u16, DType::f32}) {
    for (const int64_t channels : {1, 3, 13}) {
      cases.push_back(
          {fmt::format("augment {}, {} channels", name_of(samples), channels),
           {{channels}, {channels}},
           [=](In x, CaseInputs& inputs) {
             return sl::concat(
                 {augmented(inputs, x, samples, "bicubic"), augmented(inputs, x, samples, "bilinear")}, 0);
           }});
    }
  }
  for (const auto& [samples, channels] : {std::pair{DType::u8, int64_t{3}}, {DType::u16, 13}}) {
    cases.push_back({fmt::format("augment {} into a convolution", name_of(samples)),
                     {{channels}, {channels}, {8, channels, 2, 2}},
                     [type = samples](In x, CaseInputs& inputs) {
                       return conv2d(augmented(inputs, x, type, "bicubic"), x[2], 2, 0);
                     }});
  }
  for (const DType samples : {DType::u8, DType::u16}) {
    cases.push_back(
        {fmt::format("gather of {} images", name_of(samples)), {{1}}, [=](In x, CaseInputs& inputs) {
           Random random(0, "images");
           const TensorType type{samples, {3, 5, 7, 1}};
           const Tensor set = inputs.add("set", random_images({samples, {9, 5, 7, 1}}, random));
           const Tensor images = gather(set, 0, inputs.index_input({3, 1, 1, 1}, {8, 0, 5}));
           return stop_gradient(apply_op(
               "augment", {images, inputs.add("draws", varied_draws(type, random)), x[0], square(x[0]) + 1},
               {{"size", Integers{4, 6}}})[0]);
         }});
  }
  return cases;
}

/// A run that has diverged must show it, so no comparison or maximum may drop a NaN.
Cases nan_cases() {
  const auto with_nan = [](const char* name, Tensor (*formula)(const Tensor&)) {
    return OpCase{fmt::format("NaN through {}", name), {{2, 5, 6, 24}}, [=](In x, CaseInputs& inputs) {
                    HostTensor added({inputs.tracer.real(), x[0].shape()});
                    Numbers numbers = added.numbers();
                    // Among the values, for attention.
                    numbers[8 * 24 + 19] = NAN;
                    return stop_gradient(formula(x[0] + inputs.add("nan", {added.type(), numbers})));
                  }};
  };
  using X = const Tensor&;
  return {
      with_nan("relu", [](X x) { return relu(x); }),
      with_nan("clamp", [](X x) { return clamp(x, 0, 1); }),
      with_nan("gelu", [](X x) { return gelu(x); }),
      with_nan("max_pool2d", [](X x) { return max_pool2d(x, 3, 2, 1); }),
      with_nan("top_k", [](X x) { return top_k(x, 3).values; }),
      with_nan("softmax", [](X x) { return sl::concat({softmax(x), log_softmax(x)}, 0); }),
      with_nan("batch_norm", [](X x) { return relu(standardise(x)); }),
      with_nan("frozen norms", [](X x) { return relu(x * full(x, {24}, 2) + full(x, {24}, 1)); }),
      fused(with_nan("attention", [](X x) { return sum(attention(reshape(x, {2, 30, 24}), 1), 2); })),
      of("NaN from log_determinant", {{9, 9}},
         [](In x) { return stop_gradient(log_determinant(0.1 * x[0] - identity(x[0], 9))); }),
  };
}

}  // namespace

std::vector<OpCase> gpu_op_cases() {
  Cases cases;
  for (const Cases& more : {convolution_cases(), matrix_cases(), attention_cases(), limit_cases(),
                            row_cases(), layer_cases(16), layer_cases(10), augment_cases(), nan_cases()}) {
    cases.insert(cases.end(), more.begin(), more.end());
  }
  return cases;
}

}  // namespace sidelight
