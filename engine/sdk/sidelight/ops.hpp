// Operations on tensors. Binary ones broadcast as in NumPy. Images are [batch, height, width, channels].
#pragma once

#include <sidelight/tensor.hpp>

#include <algorithm>
#include <limits>

namespace sl {

// Constants. `beside` is any tensor of the same trace.

inline Tensor constant(const Tensor& beside, const Shape& shape, const Numbers& values) {
  return detail::apply_in(beside.handle().graph, "constant", {}, {{"shape", shape}, {"values", values}})[0];
}
inline Tensor full(const Tensor& beside, const Shape& shape, double value) {
  return constant(beside, shape, {value});
}

/// 0, 1, ..., count - 1, as numbers.
inline Tensor arange(const Tensor& beside, int64_t count) {
  Numbers values;
  for (int64_t value = 0; value < count; ++value) {
    values.push_back(static_cast<double>(value));
  }
  return constant(beside, {count}, values);
}

inline Tensor identity(const Tensor& beside, int64_t size) {
  const int64_t elements = size * size;
  const Tensors flat = detail::apply_op("unslice", {full(beside, {size}, 1)},
                                        {{"stop", elements}, {"step", size + 1}, {"size", elements}});
  return detail::apply_op("reshape", flat, {{"shape", Shape{size, size}}})[0];
}

// Arithmetic.

inline Tensor affine(const Tensor& x, double scale, double shift) {
  return detail::apply_op("affine", {x}, {{"scale", scale}, {"shift", shift}})[0];
}
inline Tensor operator+(const Tensor& a, const Tensor& b) {
  return detail::apply_op("add", {a, b})[0];
}
inline Tensor operator-(const Tensor& a, const Tensor& b) {
  return detail::apply_op("subtract", {a, b})[0];
}
inline Tensor operator*(const Tensor& a, const Tensor& b) {
  return detail::apply_op("multiply", {a, b})[0];
}
inline Tensor operator/(const Tensor& a, const Tensor& b) {
  return detail::apply_op("divide", {a, b})[0];
}
inline Tensor operator-(const Tensor& x) {
  return affine(x, -1, 0);
}
inline Tensor operator+(const Tensor& x, double number) {
  return affine(x, 1, number);
}
inline Tensor operator+(double number, const Tensor& x) {
  return affine(x, 1, number);
}
inline Tensor operator-(const Tensor& x, double number) {
  return affine(x, 1, -number);
}
inline Tensor operator-(double number, const Tensor& x) {
  return affine(x, -1, number);
}
inline Tensor operator*(const Tensor& x, double number) {
  return affine(x, number, 0);
}
inline Tensor operator*(double number, const Tensor& x) {
  return affine(x, number, 0);
}
inline Tensor operator/(const Tensor& x, double number) {
  return affine(x, 1 / number, 0);
}
inline Tensor operator/(double number, const Tensor& x) {
  return full(x, {}, number) / x;
}

inline Tensor exp(const Tensor& x) {
  return detail::apply_op("exp", {x})[0];
}
inline Tensor log(const Tensor& x) {
  return detail::apply_op("log", {x})[0];
}
inline Tensor sqrt(const Tensor& x) {
  return detail::apply_op("sqrt", {x})[0];
}
inline Tensor square(const Tensor& x) {
  return detail::apply_op("square", {x})[0];
}
inline Tensor relu(const Tensor& x) {
  return detail::apply_op("relu", {x})[0];
}
inline Tensor abs(const Tensor& x) {
  return relu(x) + relu(-x);
}

/// For x above 0.
inline Tensor pow(const Tensor& x, double exponent) {
  return exp(exponent * log(x));
}

/// The exact form, with the error function.
inline Tensor gelu(const Tensor& x) {
  return detail::apply_op("gelu", {x})[0];
}
inline Tensor clamp(const Tensor& x, double low, double high = std::numeric_limits<double>::infinity()) {
  return detail::apply_op("clamp", {x}, {{"low", low}, {"high", high}})[0];
}
/// 1 where equal and 0 elsewhere.
inline Tensor equal(const Tensor& a, const Tensor& b) {
  return detail::apply_op("equal", {a, b})[0];
}
inline Tensor stop_gradient(const Tensor& x) {
  return detail::apply_op("stop_gradient", {x})[0];
}

/// ln(1 + exp(x)), without overflow.
inline Tensor softplus(const Tensor& x) {
  const Tensor largest = stop_gradient(relu(x));
  return largest + log(exp(x - largest) + exp(-largest));
}

inline Tensor sigmoid(const Tensor& x) {
  return exp(-softplus(-x));
}

inline Tensor tanh(const Tensor& x) {
  return 2 * sigmoid(2 * x) - 1;
}

// Shapes and indexing.

/// One size may be -1.
inline Tensor reshape(const Tensor& x, const Shape& shape) {
  return detail::apply_op("reshape", {x}, {{"shape", shape}})[0];
}
inline Tensor broadcast(const Tensor& x, const Shape& shape) {
  return x.shape() == shape ? x : detail::apply_op("broadcast", {x}, {{"shape", shape}})[0];
}
inline Tensor permute(const Tensor& x, const Integers& order) {
  return detail::apply_op("permute", {x}, {{"order", order}})[0];
}
/// Swaps the last two axes.
inline Tensor transpose(const Tensor& x) {
  Integers order;
  for (int64_t axis = 0; axis < x.resolve_axis(-2); ++axis) {
    order.push_back(axis);
  }
  order.insert(order.end(), {x.resolve_axis(-1), x.resolve_axis(-2)});
  return permute(x, order);
}
inline Tensor slice(const Tensor& x, int64_t axis, int64_t start, int64_t stop, int64_t step = 1) {
  return detail::apply_op(
      "slice", {x}, {{"axis", x.resolve_axis(axis)}, {"start", start}, {"stop", stop}, {"step", step}})[0];
}
inline Tensor concat(const Tensors& parts, int64_t axis) {
  return detail::apply_op("concat", parts, {{"axis", parts.empty() ? axis : parts[0].resolve_axis(axis)}})[0];
}
/// Cuts the rows into runs of `rows` each: the reverse of concat along axis 0.
inline Tensors split_rows(const Tensor& x, int64_t rows) {
  if (rows < 1 || x.size(0) % rows != 0) {
    throw Error(std::to_string(x.size(0)) + " rows cannot be cut into runs of " + std::to_string(rows));
  }
  Tensors runs;
  for (int64_t first = 0; first < x.size(0); first += rows) {
    runs.push_back(rows == x.size(0) ? x : slice(x, 0, first, first + rows));
  }
  return runs;
}
inline Tensor diagonal(const Tensor& matrix) {
  const int64_t size = matrix.size(0);
  if (matrix.shape() != Shape{size, size}) {
    throw Error("diagonal needs a square matrix");
  }
  return slice(reshape(matrix, {-1}), 0, 0, size * size, size + 1);
}
/// Picks along `axis`. `indices` has the rank of `x`; its other axes match those of `x`, or are 1.
inline Tensor gather(const Tensor& x, int64_t axis, const Tensor& indices) {
  return detail::apply_op("gather", {x, indices}, {{"axis", x.resolve_axis(axis)}})[0];
}
/// The reverse of gather: adds `x` into zeros that have `size` entries along `axis`.
inline Tensor scatter_add(const Tensor& x, int64_t axis, const Tensor& indices, int64_t size) {
  return detail::apply_op("scatter_add", {x, indices}, {{"axis", x.resolve_axis(axis)}, {"size", size}})[0];
}

/// From [batch or 1, tokens, width], those that [batch, count] indices name.
inline Tensor pick_tokens(const Tensor& tokens, const Tensor& indices) {
  const int64_t batch = std::max(tokens.size(0), indices.size(0));
  return gather(broadcast(tokens, {batch, tokens.size(1), tokens.size(2)}), 1,
                reshape(indices, {indices.size(0), -1, 1}));
}
/// From [batch, count] indices that name no token twice: [batch, tokens, 1], which is 1 at those and else 0.
inline Tensor token_flags(const Tensor& indices, int64_t tokens) {
  const Shape shape{indices.size(0), indices.size(1), 1};
  return scatter_add(full(indices, shape, 1), 1, reshape(indices, shape), tokens);
}

struct TopK {
  Tensor values;
  Tensor indices;
};
/// The k largest along the last axis, largest first. Ties go to the lower index.
inline TopK top_k(const Tensor& x, int64_t k) {
  const Tensors outputs = detail::apply_op("top_k", {x}, {{"k", k}});
  return {outputs[0], outputs[1]};
}

// Reductions.

inline Tensor sum(const Tensor& x, int64_t axis, bool keep_axis = false) {
  return detail::apply_op("sum", {x}, {{"axis", x.resolve_axis(axis)}, {"keep", keep_axis}})[0];
}
inline Tensor sum(const Tensor& x) {
  return x.rank() == 0 ? x : detail::apply_op("sum", {x}, {{"axis", 0}, {"count", x.rank()}})[0];
}
inline Tensor mean(const Tensor& x, int64_t axis, bool keep_axis = false) {
  return sum(x, axis, keep_axis) / static_cast<double>(x.size(axis));
}
inline Tensor mean(const Tensor& x) {
  return sum(x) / static_cast<double>(x.elements());
}
inline Tensor softmax(const Tensor& x) {
  return detail::apply_op("softmax", {x})[0];
}
inline Tensor log_softmax(const Tensor& x) {
  return detail::apply_op("log_softmax", {x})[0];
}
/// Scales along the last axis to length 1, dividing by at least 1e-12.
inline Tensor unit(const Tensor& x) {
  return x / sqrt(clamp(sum(square(x), -1, true), 1e-24));
}
/// The logarithm of the sum of the exponentials along the last axis.
inline Tensor log_sum_exp(const Tensor& x, bool keep_axis = false) {
  const Tensor largest = stop_gradient(top_k(x, 1).values);
  const Tensor result = largest + log(sum(exp(x - largest), -1, true));
  const Shape shape = x.shape();
  return keep_axis ? result : reshape(result, {shape.begin(), shape.end() - 1});
}

// Linear algebra.

/// Two matrices, or two stacks of them with the same leading axes.
inline Tensor matmul(const Tensor& a, const Tensor& b) {
  return detail::apply_op("matmul", {a, b})[0];
}
/// Acts on the last axis. `weight` is [out, in].
inline Tensor linear(const Tensor& x, const Tensor& weight) {
  if (x.rank() == 2) {
    return detail::apply_op("matmul", {x, weight}, {{"transpose_b", true}})[0];
  }
  Shape shape = x.shape();
  shape[x.resolve_axis(-1)] = weight.size(0);
  return reshape(
      detail::apply_op("matmul", {reshape(x, {-1, x.size(-1)}), weight}, {{"transpose_b", true}})[0], shape);
}
/// The sum of the squares of all entries off the diagonal.
inline Tensor off_diagonal_squares(const Tensor& matrix) {
  return sum(square(matrix)) - sum(square(diagonal(matrix)));
}
/// Of a symmetric positive definite matrix, in float64 inside. Any other gives NaN.
inline Tensor log_determinant(const Tensor& matrix) {
  return detail::apply_op("log_determinant", {matrix})[0];
}

// Networks.

/// Cross-correlation with zero padding. `weight` is [out, in / groups, height, width].
inline Tensor conv2d(const Tensor& x, const Tensor& weight, int64_t stride, int64_t padding,
                     int64_t groups = 1) {
  return detail::apply_op("conv2d", {x, weight},
                          {{"stride", stride}, {"padding", padding}, {"groups", groups}})[0];
}
inline Tensor max_pool2d(const Tensor& x, int64_t kernel, int64_t stride, int64_t padding) {
  return detail::apply_op("max_pool2d", {x},
                          {{"kernel", kernel}, {"stride", stride}, {"padding", padding}})[0];
}
/// [batch, height, width, channels] to [batch, channels].
inline Tensor global_average_pool(const Tensor& x) {
  return detail::apply_op("sum", {x}, {{"axis", 1}, {"count", 2}})[0] /
         static_cast<double>(x.size(1) * x.size(2));
}

struct Normalised {
  Tensor output;
  /// The batch's mean and biased variance. No gradient flows back through these two.
  Tensor mean;
  Tensor variance;
};
/// Normalises each entry of the last axis with its statistics over all other axes.
inline Normalised batch_norm(const Tensor& x, const Tensor& weight, const Tensor& bias,
                             double epsilon = 1e-5) {
  const Tensors outputs = detail::apply_op("batch_norm", {x, weight, bias}, {{"epsilon", epsilon}});
  return {outputs[0], outputs[1], outputs[2]};
}
/// Gives each column zero mean and unit variance over the batch.
inline Tensor standardise(const Tensor& x, double epsilon = 1e-5) {
  const Shape columns{x.size(-1)};
  return batch_norm(x, full(x, columns, 1), full(x, columns, 0), epsilon).output;
}

/// Normalises each row along the last axis with its own mean and biased variance.
inline Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon = 1e-6) {
  return detail::apply_op("layer_norm", {x, weight, bias}, {{"epsilon", epsilon}})[0];
}
/// Scaled dot-product attention. `q` and the result are [batch, queries, width], and `k` and `v` are
/// [batch, keys, width]. The last axis is laid out as [heads, width / heads].
///
/// The mask is [batch or 1, queries or 1, keys]. A query sees a key where it is above 0, as with True in
/// PyTorch; it is not added to the scores. A query that sees no key gives zeros.
inline Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, int64_t heads,
                        const Tensor& mask = {}) {
  return detail::apply_op("attention", mask.defined() ? Tensors{q, k, v, mask} : Tensors{q, k, v},
                          {{"heads", heads}})[0];
}
/// Self-attention on concat({q, k, v}, 2), as one linear layer gives it. No part is copied.
inline Tensor attention(const Tensor& qkv, int64_t heads) {
  return detail::apply_op("attention", {qkv}, {{"heads", heads}})[0];
}

}  // namespace sl
