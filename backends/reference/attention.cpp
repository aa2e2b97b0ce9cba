#include <algorithm>
#include <cmath>

#include "kernels.hpp"

namespace sidelight::reference {
namespace {

/// One token's query in one head, with the offsets of all that it reads.
class Query {
 public:
  /// `index` is [image, head, token].
  Query(const Array& qkv, int64_t heads, const Integers& index)
      : tokens(qkv.size(1)),
        size(qkv.size(2) / 3 / heads),
        scale(1 / std::sqrt(static_cast<double>(size))),
        width_(qkv.size(2) / 3),
        image_(index[0]),
        head_(index[1]),
        token_(index[2]) {}

  int64_t query_at() const { return offset(token_, 0); }
  int64_t key_at(int64_t token) const { return offset(token, 1); }
  int64_t value_at(int64_t token) const { return offset(token, 2); }
  int64_t context_at() const { return (image_ * tokens + token_) * width_ + head_ * size; }

  double dot(const Array& a, int64_t a_at, const Array& b, int64_t b_at) const {
    double total = 0;
    for (int64_t entry = 0; entry < size; ++entry) {
      total += a[a_at + entry] * b[b_at + entry];
    }
    return total;
  }

  Numbers scores(const Array& qkv) const {
    Numbers found(tokens);
    for (int64_t token = 0; token < tokens; ++token) {
      found[token] = scale * dot(qkv, query_at(), qkv, key_at(token));
    }
    return found;
  }

  const int64_t tokens;
  const int64_t size;
  const double scale;

 private:
  int64_t offset(int64_t token, int64_t third) const {
    return ((image_ * tokens + token) * 3 + third) * width_ + head_ * size;
  }

  int64_t width_;
  int64_t image_;
  int64_t head_;
  int64_t token_;
};

double log_sum_exp(const Numbers& scores) {
  const double largest = std::ranges::max(scores);
  double total = 0;
  for (const double score : scores) {
    total += std::exp(score - largest);
  }
  return largest + std::log(total);
}

void attention(const Operands& op) {
  const Array& qkv = op.in[0];
  for_each_position(op.out[1].shape(), [&](const Integers& index, int64_t offset) {
    const Query query(qkv, op.call.integer("heads"), index);
    const Numbers scores = query.scores(qkv);
    const double normalizer = log_sum_exp(scores);
    Numbers context(query.size);
    for (int64_t token = 0; token < query.tokens; ++token) {
      const double probability = std::exp(scores[token] - normalizer);
      for (int64_t entry = 0; entry < query.size; ++entry) {
        context[entry] += probability * qkv[query.value_at(token) + entry];
      }
    }
    for (int64_t entry = 0; entry < query.size; ++entry) {
      op.out[0].set(query.context_at() + entry, context[entry]);
    }
    op.out[1].set(offset, normalizer);
  });
}

void attention_grad(const Operands& op) {
  const Array& gradient = op.in[0];
  const Array& qkv = op.in[1];
  Numbers totals(qkv.elements());
  for_each_position(op.in[3].shape(), [&](const Integers& index, int64_t offset) {
    const Query query(qkv, op.call.integer("heads"), index);
    const Numbers scores = query.scores(qkv);
    const double mean_slope = query.dot(gradient, query.context_at(), op.in[2], query.context_at());
    for (int64_t token = 0; token < query.tokens; ++token) {
      const double probability = std::exp(scores[token] - op.in[3][offset]);
      const double slope = query.dot(gradient, query.context_at(), qkv, query.value_at(token));
      const double product_gradient = query.scale * probability * (slope - mean_slope);
      for (int64_t entry = 0; entry < query.size; ++entry) {
        totals[query.query_at() + entry] += product_gradient * qkv[query.key_at(token) + entry];
        totals[query.key_at(token) + entry] += product_gradient * qkv[query.query_at() + entry];
        totals[query.value_at(token) + entry] += probability * gradient[query.context_at() + entry];
      }
    }
  });
  for (int64_t offset = 0; offset < std::ssize(totals); ++offset) {
    op.out[0].set(offset, totals[offset]);
  }
}

}  // namespace

void add_attention_kernels(KernelTable& kernels) {
  kernels["attention"] = plain(attention);
  kernels["attention_grad"] = plain(attention_grad);
}

}  // namespace sidelight::reference
