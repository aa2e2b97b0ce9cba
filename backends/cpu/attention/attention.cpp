// A thread takes whole heads, and works through each in tiles of scores that stay in its cache. The forward
// pass keeps a running softmax over the tiles, and the backward pass recomputes them, as in FlashAttention.
#include <array>
#include <cmath>
#include <limits>

#include "cpu/attention/head_workspace.hpp"
#include "cpu/kernels.hpp"
#include "cpu/split.hpp"

namespace sidelight::cpu {
namespace {

constexpr int64_t tile_queries = PanelMultiplier::max_panel_width;
constexpr int64_t tile_keys = 12 * PanelMultiplier::rows_at_once;

using PerQuery = std::array<float, tile_queries>;

/// A run of tokens.
struct Span {
  int64_t first;
  int64_t count;
};

/// One head of a qkv tensor, or of its gradient.
template <typename Pointer>
struct Thirds {
  Rows<Pointer> queries;
  Rows<Pointer> keys;
  Rows<Pointer> values;
};

struct AttentionShape {
  int64_t batch;
  int64_t tokens;
  int64_t heads;
  int64_t head_size;

  AttentionShape(const Shape& qkv, int64_t head_count)
      : batch(qkv[0]), tokens(qkv[1]), heads(head_count), head_size(qkv[2] / 3 / head_count) {}

  float scale() const { return 1 / std::sqrt(static_cast<float>(head_size)); }

  /// One head of a [batch, tokens, width] tensor. Heads are numbered through the whole batch.
  template <typename Pointer>
  Rows<Pointer> head_of(Pointer tensor, int64_t head) const {
    const int64_t width = heads * head_size;
    return {tensor + head / heads * tokens * width + head % heads * head_size, width};
  }

  template <typename Pointer>
  Thirds<Pointer> thirds_of(Pointer qkv, int64_t head) const {
    const int64_t width = heads * head_size;
    Pointer queries = qkv + head / heads * tokens * 3 * width + head % heads * head_size;
    return {{queries, 3 * width}, {queries + width, 3 * width}, {queries + 2 * width, 3 * width}};
  }

  template <typename Work>
  void for_each_span(int64_t most, const Work& work) const {
    for (int64_t first = 0; first < tokens; first += most) {
      work(Span{first, std::min(most, tokens - first)});
    }
  }
};

class ForwardPass {
 public:
  static int64_t workspace_floats(const AttentionShape& shape) {
    return (2 * shape.tokens + 2 * tile_queries) * padded(shape.head_size) + tile_keys * tile_queries;
  }

  ForwardPass(const OpCall& call, const AttentionShape& shape, const Arguments& arguments, float* memory)
      : call_(call), shape_(shape), arguments_(arguments), space_(shape.head_size, memory) {}

  void run(int64_t head) {
    const auto inputs = shape_.thirds_of(source(call_, arguments_, 0), head);
    space_.pack(inputs.keys, shape_.tokens, keys_);
    space_.pack(inputs.values, shape_.tokens, values_);
    shape_.for_each_span(tile_queries, [&](Span span) {
      // The sums are not in use yet.
      space_.pack(inputs.queries.from(span.first), span.count, sums_);
      space_.pack_transposed(sums_, span.count, shape_.scale(), transposed_queries_);
      attend(head, span);
    });
  }

 private:
  void attend(int64_t head, Span queries) {
    const Extent extent{queries.count, shape_.head_size};
    PerQuery largest;
    PerQuery total{};
    PerQuery decay;
    largest.fill(std::numeric_limits<float>::lowest());
    shape_.for_each_span(tile_keys, [&](Span keys) {
      const ScoreTile tile{scores_, keys.count, padded(queries.count)};
      space_.dot_products(keys_.from(keys.first), transposed_queries_, tile);
      exponentiate(tile, {largest.data(), total.data(), decay.data()});
      const bool has_earlier_keys = keys.first > 0;
      if (has_earlier_keys) {
        scale_each_row(sums_, extent, decay.data(), sums_.as<Target>());
      }
      space_.sum_over_keys(tile, queries.count, values_.from(keys.first), sums_, has_earlier_keys);
    });

    PerQuery inverse_total;
    float* log_sum_exp = arguments_.output(1) + head * shape_.tokens + queries.first;
    for (int64_t query = 0; query < queries.count; ++query) {
      inverse_total[query] = 1 / total[query];
      log_sum_exp[query] = largest[query] + std::log(total[query]);
    }
    const Rows<Target> context = shape_.head_of(target(call_, arguments_, 0), head).from(queries.first);
    scale_each_row(sums_, extent, inverse_total.data(), context);
  }

  const OpCall& call_;
  const AttentionShape& shape_;
  const Arguments& arguments_;
  HeadWorkspace space_;
  Rows<float*> keys_ = space_.take_rows(shape_.tokens);
  Rows<float*> values_ = space_.take_rows(shape_.tokens);
  Rows<float*> sums_ = space_.take_rows(tile_queries);
  float* transposed_queries_ = space_.take_rows(tile_queries).data;
  float* scores_ = space_.take(tile_keys * tile_queries);
};

class BackwardPass {
 public:
  static int64_t workspace_floats(const AttentionShape& shape) {
    return (4 * shape.tokens + 5 * tile_queries) * padded(shape.head_size) + 2 * tile_keys * tile_queries;
  }

  BackwardPass(const OpCall& call, const AttentionShape& shape, const Arguments& arguments, float* memory)
      : call_(call), shape_(shape), arguments_(arguments), space_(shape.head_size, memory) {}

  void run(int64_t head) {
    const auto inputs = shape_.thirds_of(source(call_, arguments_, 1), head);
    const auto results = shape_.thirds_of(target(call_, arguments_, 0), head);
    space_.pack(inputs.keys, shape_.tokens, keys_);
    space_.pack(inputs.values, shape_.tokens, values_);
    shape_.for_each_span(tile_queries, [&](Span queries) {
      load_queries(inputs.queries, head, queries);
      shape_.for_each_span(tile_keys, [&](Span keys) { add_tile(queries, keys); });
      space_.unpack(query_gradients_, queries.count, shape_.scale(), results.queries.from(queries.first));
    });
    space_.unpack(key_gradients_, shape_.tokens, shape_.scale(), results.keys);
    space_.unpack(value_gradients_, shape_.tokens, 1, results.values);
  }

 private:
  void load_queries(Rows<Source> all_queries, int64_t head, Span span) {
    const auto queries = all_queries.from(span.first);
    const auto gradients = shape_.head_of(source(call_, arguments_, 0), head).from(span.first);
    const auto context = shape_.head_of(source(call_, arguments_, 2), head).from(span.first);
    space_.pack(queries, span.count, queries_);
    space_.pack(gradients, span.count, gradients_);
    space_.pack_transposed(queries_, span.count, shape_.scale(), transposed_queries_);
    space_.pack_transposed(gradients_, span.count, 1, transposed_gradients_);
    std::copy_n(arguments_.input(3) + head * shape_.tokens + span.first, span.count, log_sum_exp_.begin());
    dot_each_row(gradients, context, {span.count, shape_.head_size}, mean_slopes_.data());
  }

  void add_tile(Span queries, Span keys) {
    const ScoreTile probabilities{scores_, keys.count, padded(queries.count)};
    const ScoreTile slopes{slopes_, keys.count, padded(queries.count)};
    space_.dot_products(keys_.from(keys.first), transposed_queries_, probabilities);
    space_.dot_products(values_.from(keys.first), transposed_gradients_, slopes);
    differentiate_softmax(probabilities, log_sum_exp_.data(), mean_slopes_.data(), slopes_);

    const bool has_earlier_queries = queries.first > 0;
    space_.sum_over_queries(probabilities, queries.count, gradients_, value_gradients_.from(keys.first),
                            has_earlier_queries);
    space_.sum_over_queries(slopes, queries.count, queries_, key_gradients_.from(keys.first),
                            has_earlier_queries);
    space_.sum_over_keys(slopes, queries.count, keys_.from(keys.first), query_gradients_, keys.first > 0);
  }

  const OpCall& call_;
  const AttentionShape& shape_;
  const Arguments& arguments_;
  HeadWorkspace space_;
  Rows<float*> keys_ = space_.take_rows(shape_.tokens);
  Rows<float*> values_ = space_.take_rows(shape_.tokens);
  Rows<float*> key_gradients_ = space_.take_rows(shape_.tokens);
  Rows<float*> value_gradients_ = space_.take_rows(shape_.tokens);
  // The rest is for one span of queries.
  Rows<float*> queries_ = space_.take_rows(tile_queries);
  Rows<float*> gradients_ = space_.take_rows(tile_queries);
  Rows<float*> query_gradients_ = space_.take_rows(tile_queries);
  float* transposed_queries_ = space_.take_rows(tile_queries).data;
  float* transposed_gradients_ = space_.take_rows(tile_queries).data;
  float* scores_ = space_.take(tile_keys * tile_queries);
  float* slopes_ = space_.take(tile_keys * tile_queries);
  PerQuery log_sum_exp_{};
  PerQuery mean_slopes_{};
};

template <typename Pass, size_t qkv_input>
Kernel over_heads(const OpCall& call) {
  const AttentionShape shape(call.inputs[qkv_input].shape, call.integer("heads"));
  const Split heads(shape.batch * shape.heads, shape.tokens * (shape.tokens + 3 * shape.head_size));
  const int64_t floats = Pass::workspace_floats(shape);
  const auto run = [=](const Arguments& arguments) {
    heads.run([&](Part part) {
      float* memory = static_cast<float*>(arguments.workspace) + part.index * floats;
      // Left as it was, the padding might hold denormals, which are slow to multiply.
      std::fill_n(memory, floats, 0.0F);
      Pass pass(call, shape, arguments, memory);
      for (int64_t head = part.begin; head < part.end; ++head) {
        pass.run(head);
      }
    });
  };
  return {run, heads.parts() * floats * sizeof(float)};
}

}  // namespace

void add_attention_kernels(KernelTable& kernels, Bf16Rules& bf16) {
  kernels["attention"] = over_heads<ForwardPass, 0>;
  kernels["attention_grad"] = over_heads<BackwardPass, 1>;
  // They multiply in float32 all the same. Only the log-sum-exp must be stored so.
  bf16["attention"] = [](const OpCall& call) { return call.outputs[1].dtype == DType::f32; };
  bf16["attention_grad"] = [](const OpCall& call) { return call.inputs[3].dtype == DType::f32; };
}

}  // namespace sidelight::cpu
