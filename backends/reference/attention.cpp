#include <algorithm>
#include <cmath>

#include "graph/attention_layout.hpp"
#include "kernels.hpp"

namespace sidelight::reference {
namespace {

using Tokens = AttentionLayout::Part;

/// One query in one head.
class Query {
 public:
  /// `index` is [image, head, query].
  Query(const Operands& op, const AttentionLayout& layout, const Integers& index)
      : token(index[2]),
        scale(1 / std::sqrt(static_cast<double>(layout.head_size))),
        op_(op),
        layout_(layout),
        image_(index[0]),
        head_(index[1]) {}

  /// Where this head's share of a token starts.
  int64_t offset(const Tokens& part, int64_t at) const {
    return part.start + (image_ * part.tokens + at) * part.token_stride + head_ * layout_.head_size;
  }
  double read(const Tokens& part, int64_t at, int64_t entry) const {
    return op_.in[part.input][offset(part, at) + entry];
  }

  /// Of this query's token in `own` with a token in `other`.
  double dot(const Tokens& own, const Tokens& other, int64_t at) const {
    double total = 0;
    for (int64_t entry = 0; entry < layout_.head_size; ++entry) {
      total += read(own, token, entry) * read(other, at, entry);
    }
    return total;
  }

  /// Minus infinity for a key that the mask hides.
  Numbers scores() const {
    Numbers found(layout_.keys.tokens);
    for (int64_t key = 0; key < layout_.keys.tokens; ++key) {
      const bool is_seen = !layout_.mask || op_.in[layout_.mask->input].at({image_, token, key}) > 0;
      found[key] = is_seen ? scale * dot(layout_.queries, layout_.keys, key) : -HUGE_VAL;
    }
    return found;
  }

  const int64_t token;
  const double scale;

 private:
  const Operands& op_;
  const AttentionLayout& layout_;
  int64_t image_;
  int64_t head_;
};

/// 0 for a query that sees no key, so that all its probabilities are 0.
double log_sum_exp(const Numbers& scores) {
  if (std::ranges::count(scores, -HUGE_VAL) == std::ssize(scores)) {
    return 0;
  }
  const double largest = std::ranges::max(scores);
  double total = 0;
  for (const double score : scores) {
    total += std::exp(score - largest);
  }
  return largest + std::log(total);
}

void attention(const Operands& op) {
  const AttentionLayout layout(op.call);
  for_each_position(op.out[1].shape(), [&](const Integers& index, int64_t offset) {
    const Query query(op, layout, index);
    const Numbers scores = query.scores();
    const double normalizer = log_sum_exp(scores);
    Numbers context(layout.head_size);
    for (int64_t key = 0; key < layout.keys.tokens; ++key) {
      const double probability = std::exp(scores[key] - normalizer);
      for (int64_t entry = 0; entry < layout.head_size; ++entry) {
        context[entry] += probability * query.read(layout.values, key, entry);
      }
    }
    for (int64_t entry = 0; entry < layout.head_size; ++entry) {
      op.out[0].set(query.offset(layout.like_context(), query.token) + entry, context[entry]);
    }
    op.out[1].set(offset, normalizer);
  });
}

void attention_grad(const Operands& op) {
  const AttentionLayout layout(op.call);
  const Tokens gradient = layout.like_context(AttentionLayout::gradient);
  const Array& log_sums = op.in[AttentionLayout::log_sum_exp];
  std::vector<Numbers> totals;
  totals.reserve(op.out.size());
  for (const Array& output : op.out) {
    totals.emplace_back(output.elements());
  }
  for_each_position(log_sums.shape(), [&](const Integers& index, int64_t offset) {
    const Query query(op, layout, index);
    const auto add = [&](const Tokens& to, int64_t to_token, double factor, const Tokens& from,
                         int64_t token) {
      for (int64_t entry = 0; entry < layout.head_size; ++entry) {
        totals[to.output][query.offset(to, to_token) + entry] += factor * query.read(from, token, entry);
      }
    };
    const Numbers scores = query.scores();
    const double mean_slope = query.dot(gradient, layout.like_context(AttentionLayout::context), query.token);
    for (int64_t key = 0; key < layout.keys.tokens; ++key) {
      const double probability = std::exp(scores[key] - log_sums[offset]);
      const double slope = query.dot(gradient, layout.values, key);
      const double product_gradient = query.scale * probability * (slope - mean_slope);
      add(layout.queries, query.token, product_gradient, layout.keys, key);
      add(layout.keys, key, product_gradient, layout.queries, query.token);
      add(layout.values, key, probability, gradient, query.token);
    }
  });
  for (size_t output = 0; output < totals.size(); ++output) {
    for (int64_t offset = 0; offset < std::ssize(totals[output]); ++offset) {
      op.out[output].set(offset, totals[output][offset]);
    }
  }
}

}  // namespace

void add_attention_kernels(KernelTable& kernels) {
  kernels["attention"] = plain(attention);
  kernels["attention_grad"] = plain(attention_grad);
}

}  // namespace sidelight::reference
