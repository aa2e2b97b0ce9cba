// Comparing, choosing and ordering. A flag is a number that is 0 or 1. Indices are a type of their own, which
// only reshape, gather and scatter take; to_numbers and to_indices convert.
#pragma once

#include <sidelight/ops.hpp>

namespace sl {

/// A flag for where a > b. No gradient flows through it.
inline Tensor greater(const Tensor& a, const Tensor& b) {
  return 1 - stop_gradient(equal(relu(a - b), full(a, {}, 0)));
}

inline Tensor greater(const Tensor& x, double number) {
  return greater(x, full(x, {}, number));
}

inline Tensor less(const Tensor& a, const Tensor& b) {
  return greater(b, a);
}

inline Tensor less(const Tensor& x, double number) {
  return greater(full(x, {}, number), x);
}

/// `a` where the flag is 1, and `b` where it is 0. Both must be finite everywhere.
inline Tensor where(const Tensor& flag, const Tensor& a, const Tensor& b) {
  return flag * a + (1 - flag) * b;
}

inline Tensor maximum(const Tensor& a, const Tensor& b) {
  return where(greater(a, b), a, b);
}

inline Tensor minimum(const Tensor& a, const Tensor& b) {
  return where(less(a, b), a, b);
}

/// The k smallest along the last axis, smallest first. Ties go to the lower index.
inline TopK bottom_k(const Tensor& x, int64_t k) {
  const TopK negated = top_k(-x, k);
  return {-negated.values, negated.indices};
}

/// Along the last axis, smallest first. Ties keep their order.
inline TopK sort(const Tensor& x) {
  return bottom_k(x, x.size(-1));
}

/// Indices that are all below `size`, as numbers.
inline Tensor to_numbers(const Tensor& indices, int64_t size) {
  return reshape(gather(arange(indices, size), 0, reshape(indices, {-1})), indices.shape());
}

/// The nearest index below `size` to each number. It takes `size` numbers of memory for each.
inline Tensor to_indices(const Tensor& x, int64_t size) {
  const Tensor gaps = square(reshape(x, {-1, 1}) - arange(x, size));
  return reshape(bottom_k(gaps, 1).indices, x.shape());
}

/// [..., 1] indices as [..., size] flags.
inline Tensor one_hot(const Tensor& indices, int64_t size) {
  return scatter_add(full(indices, indices.shape(), 1), -1, indices, size);
}

/// `x`, with `values` in place of what gather(x, axis, indices) picks. No index may come twice.
inline Tensor scatter(const Tensor& x, int64_t axis, const Tensor& indices, const Tensor& values) {
  const Tensor is_replaced = scatter_add(full(x, indices.shape(), 1), axis, indices, x.size(axis));
  return (1 - is_replaced) * x + scatter_add(values, axis, indices, x.size(axis));
}

}  // namespace sl
