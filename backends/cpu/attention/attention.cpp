// A thread takes whole heads, and works through each in tiles of scores that stay in its cache. The forward
// pass keeps a running softmax over the tiles, and the backward pass recomputes them, as in FlashAttention.
#include <array>
#include <cmath>
#include <limits>

#include "cpu/attention/head_workspace.hpp"
#include "cpu/kernels.hpp"
#include "cpu/split.hpp"
#include "graph/attention_layout.hpp"

namespace sidelight::cpu {
namespace {

constexpr int64_t tile_queries = PanelMultiplier::max_panel_width;
constexpr int64_t tile_keys = 12 * PanelMultiplier::rows_at_once;

using PerQuery = std::array<float, tile_queries>;

/// In nearly equal runs of whole units, since a last short one would be slow for its size.
template <typename Work>
void for_each_span(int64_t tokens, int64_t most, int64_t unit, const Work& work) {
  const int64_t spans = divide_up(tokens, most);
  for (int64_t span = 0; span < spans; ++span) {
    const Range units = Range{0, divide_up(tokens, unit)}.part(span, spans);
    work(Range{0, tokens}.from(units.first * unit, units.count * unit));
  }
}

/// What both passes need of a call. Heads are numbered through the whole batch.
class HeadPass {
 public:
  HeadPass(const OpCall& call, const AttentionLayout& layout, const Arguments& arguments, DType operands,
           float* memory)
      : call_(call), layout_(layout), arguments_(arguments), space_(layout.head_size, operands, memory) {
    scales_.fill(scale_);
  }

 protected:
  Rows<Source> input_rows(const AttentionLayout::Part& part, int64_t head) const {
    return {source(call_, arguments_, part.input) + start_of(part, head), part.token_stride};
  }
  Rows<Target> output_rows(const AttentionLayout::Part& part, int64_t head) const {
    return {target(call_, arguments_, part.output) + start_of(part, head), part.token_stride};
  }

  void pack_keys_and_values(int64_t head) const {
    space_.pack(input_rows(layout_.keys, head), key_count_, keys_);
    space_.pack_steps(input_rows(layout_.values, head), key_count_, values_);
  }

  /// A key that the mask hides gets a score of minus infinity.
  ScoreTile find_scores(int64_t head, Range queries, Range keys) const {
    const ScoreTile tile{scores_, keys.count, padded(queries.count)};
    space_.dot_products(keys_.from(keys.first), transposed_queries_, tile, scales_.data());
    for (int64_t query = 0; layout_.mask && query < queries.count; ++query) {
      const float* mask = arguments_.input(layout_.mask->input) +
                          head / layout_.heads * layout_.mask->image_stride +
                          (queries.first + query) * layout_.mask->query_stride + keys.first;
      for (int64_t key = 0; key < keys.count; ++key) {
        float& score = scores_[key * tile.columns + query];
        score = mask[key] > 0 ? score : -INFINITY;
      }
    }
    return tile;
  }

  const OpCall& call_;
  const AttentionLayout& layout_;
  const Arguments& arguments_;
  HeadWorkspace space_;
  int64_t query_count_ = layout_.queries.tokens;
  int64_t key_count_ = layout_.keys.tokens;
  float scale_ = 1 / std::sqrt(static_cast<float>(layout_.head_size));
  PerQuery scales_;
  Rows<float*> keys_ = space_.take_rows(key_count_);
  Rows<float*> values_ = space_.take_rows(key_count_);
  float* transposed_queries_ = space_.take_rows(tile_queries).data;
  float* scores_ = space_.take(tile_keys * tile_queries);

 private:
  int64_t start_of(const AttentionLayout::Part& part, int64_t head) const {
    return part.start + head / layout_.heads * part.tokens * part.token_stride +
           head % layout_.heads * layout_.head_size;
  }
};

class ForwardPass : public HeadPass {
 public:
  using HeadPass::HeadPass;

  static int64_t workspace_floats(const AttentionLayout& layout) {
    return (2 * layout.keys.tokens + 2 * tile_queries) * padded(layout.head_size) + tile_keys * tile_queries;
  }

  void run(int64_t head) {
    pack_keys_and_values(head);
    for_each_span(query_count_, tile_queries, PanelMultiplier::column_multiple, [&](Range span) {
      // The sums are not in use yet, so their rows can hold the queries.
      space_.pack(input_rows(layout_.queries, head).from(span.first), span.count, sums_);
      space_.pack_transposed(sums_, span.count, transposed_queries_);
      attend(head, span);
    });
  }

 private:
  void attend(int64_t head, Range queries) {
    const Extent extent{queries.count, layout_.head_size};
    PerQuery largest;
    PerQuery total{};
    PerQuery decay;
    largest.fill(std::numeric_limits<float>::lowest());
    for_each_span(key_count_, tile_keys, PanelMultiplier::rows_at_once, [&](Range keys) {
      const ScoreTile tile = find_scores(head, queries, keys);
      exponentiate(tile, {largest.data(), total.data(), decay.data()});
      if (keys.first > 0) {
        scale_each_row(sums_, extent, decay.data(), sums_.as<Target>());
      }
      space_.sum_over_keys(tile, queries.count, values_, keys.first, sums_);
    });

    PerQuery inverse_total;
    float* log_sum_exp = arguments_.output(1) + head * query_count_ + queries.first;
    for (int64_t query = 0; query < queries.count; ++query) {
      const bool sees_no_key = total[query] == 0;
      inverse_total[query] = sees_no_key ? 0 : 1 / total[query];
      log_sum_exp[query] = sees_no_key ? 0 : largest[query] + std::log(total[query]);
    }
    scale_each_row(sums_, extent, inverse_total.data(),
                   output_rows(layout_.like_context(), head).from(queries.first));
  }

  Rows<float*> sums_ = space_.take_rows(tile_queries);
};

class BackwardPass : public HeadPass {
 public:
  using HeadPass::HeadPass;

  static int64_t workspace_floats(const AttentionLayout& layout) {
    return (4 * layout.keys.tokens + 5 * tile_queries) * padded(layout.head_size) +
           2 * tile_keys * tile_queries;
  }

  void run(int64_t head) {
    pack_keys_and_values(head);
    for_each_span(query_count_, tile_queries, PanelMultiplier::column_multiple, [&](Range queries) {
      load_queries(head, queries);
      for_each_span(key_count_, tile_keys, PanelMultiplier::rows_at_once,
                    [&](Range keys) { add_tile(head, queries, keys); });
      space_.unpack(query_gradients_, queries.count, scale_,
                    output_rows(layout_.queries, head).from(queries.first));
    });
    space_.unpack(key_gradients_, key_count_, scale_, output_rows(layout_.keys, head));
    space_.unpack(value_gradients_, key_count_, 1, output_rows(layout_.values, head));
  }

 private:
  void load_queries(int64_t head, Range span) {
    const auto gradients = input_rows(layout_.like_context(AttentionLayout::gradient), head).from(span.first);
    const auto context = input_rows(layout_.like_context(AttentionLayout::context), head).from(span.first);
    space_.pack(input_rows(layout_.queries, head).from(span.first), span.count, queries_);
    space_.pack(gradients, span.count, gradients_);
    space_.pack_transposed(queries_, span.count, transposed_queries_);
    space_.pack_transposed(gradients_, span.count, transposed_gradients_);
    std::copy_n(arguments_.input(AttentionLayout::log_sum_exp) + head * query_count_ + span.first, span.count,
                log_sum_exp_.begin());
    dot_each_row(gradients, context, {span.count, layout_.head_size}, mean_slopes_.data());
  }

  void add_tile(int64_t head, Range queries, Range keys) {
    const ScoreTile probabilities = find_scores(head, queries, keys);
    const ScoreTile slopes{slopes_, keys.count, padded(queries.count)};
    space_.dot_products(values_.from(keys.first), transposed_gradients_, slopes);
    differentiate_softmax(probabilities, log_sum_exp_.data(), mean_slopes_.data(), slopes_);

    const bool has_earlier_queries = queries.first > 0;
    space_.sum_over_queries(probabilities, queries.count, gradients_, value_gradients_.from(keys.first),
                            has_earlier_queries);
    space_.sum_over_queries(slopes, queries.count, queries_, key_gradients_.from(keys.first),
                            has_earlier_queries);
    space_.sum_over_keys(slopes, queries.count, keys_, keys.first, query_gradients_);
  }

  Rows<float*> key_gradients_ = space_.take_rows(key_count_);
  Rows<float*> value_gradients_ = space_.take_rows(key_count_);
  // The rest is for one span of queries.
  Rows<float*> queries_ = space_.take_rows(tile_queries);
  Rows<float*> gradients_ = space_.take_rows(tile_queries);
  Rows<float*> query_gradients_ = space_.take_rows(tile_queries);
  float* transposed_gradients_ = space_.take_rows(tile_queries).data;
  float* slopes_ = space_.take(tile_keys * tile_queries);
  PerQuery log_sum_exp_{};
  PerQuery mean_slopes_{};
};

/// The backward pass would spend on conversions what it saved on its products.
DType operands_of(const OpCall& call, const AttentionLayout& layout) {
  const auto is_bf16 = [&](const AttentionLayout::Part& part) {
    return call.inputs[part.input].dtype == DType::bf16;
  };
  const bool has_pairs = layout.head_size % 2 == 0 && panel_multiplier(DType::bf16).multiply != nullptr;
  return !layout.is_gradient && has_pairs && is_bf16(layout.queries) && is_bf16(layout.keys) &&
                 is_bf16(layout.values)
             ? DType::bf16
             : DType::f32;
}

template <typename Direction>
Kernel over_heads(const OpCall& call) {
  const AttentionLayout layout(call);
  const DType operands = operands_of(call, layout);
  const Split heads(layout.batch * layout.heads,
                    layout.keys.tokens * (layout.queries.tokens + 3 * layout.head_size));
  const int64_t floats = Direction::workspace_floats(layout);
  const auto run = [=](const Arguments& arguments) {
    heads.run([&](Part part) {
      float* memory = static_cast<float*>(arguments.workspace) + part.index * floats;
      // Left as it was, the padding might hold denormals, which are slow to multiply.
      std::fill_n(memory, floats, 0.0F);
      Direction pass(call, layout, arguments, operands, memory);
      for (int64_t head = part.begin; head < part.end; ++head) {
        pass.run(head);
      }
    });
  };
  return {run, heads.parts() * floats * sizeof(float)};
}

bool has_f32_statistics_and_mask(const OpCall& call) {
  const AttentionLayout layout(call);
  const TensorType& log_sums =
      layout.is_gradient ? call.inputs[AttentionLayout::log_sum_exp] : call.outputs[1];
  return log_sums.dtype == DType::f32 && (!layout.mask || call.inputs.back().dtype == DType::f32);
}

}  // namespace

void add_attention_kernels(KernelTable& kernels, Bf16Rules& bf16) {
  kernels["attention"] = over_heads<ForwardPass>;
  kernels["attention_grad"] = over_heads<BackwardPass>;
  bf16["attention"] = bf16["attention_grad"] = has_f32_statistics_and_mask;
}

}  // namespace sidelight::cpu
