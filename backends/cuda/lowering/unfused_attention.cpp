#include <algorithm>

#include "cuda/lowering/attention.hpp"
#include "cuda/lowering/geometry.hpp"
#include "cuda/lowering/library_calls.hpp"
#include "cuda/lowering/mapping.hpp"

namespace sidelight::cuda {
namespace {

/// cuBLAS needs one stride from matrix to matrix, so each head's matrices are first copied together.
class UnfusedAttention {
 public:
  UnfusedAttention(Gpu& gpu, const OpCall& call, Workspace& workspace)
      : stream_(gpu.stream),
        layout_(call),
        call_(call),
        by_query_{DType::f32, by_head(layout_, layout_.queries).sizes},
        by_key_{DType::f32, by_head(layout_, layout_.keys).sizes},
        scores_{DType::f32, {layout_.batch, layout_.heads, layout_.queries.tokens, layout_.keys.tokens}},
        rows_(divide_rows(scores_)),
        compare_(gpu.blas.plan(product_for(by_query_, false, by_key_, true, DType::f32))),
        sum_over_keys_(gpu.blas.plan(product_for(scores_, false, by_key_, false, DType::f32))),
        sum_over_queries_(gpu.blas.plan(product_for(scores_, true, by_query_, false, DType::f32))),
        for_blas_(workspace.add_bytes(std::max(
            {compare_.workspace_bytes, sum_over_keys_.workspace_bytes, sum_over_queries_.workspace_bytes}))),
        result_(workspace.add_bytes(std::max(by_query_.bytes(), by_key_.bytes()))),
        probabilities_(workspace.add_bytes(scores_.bytes())),
        queries_(workspace.add_bytes(by_query_.bytes())),
        keys_(workspace.add_bytes(by_key_.bytes())),
        values_(workspace.add_bytes(by_key_.bytes())) {
    if (layout_.is_gradient) {
      context_gradient_ = workspace.add_bytes(by_query_.bytes());
      score_gradient_ = workspace.add_bytes(scores_.bytes());
    }
  }

  void operator()(const Arguments& arguments) const {
    if (!layout_.is_gradient) {
      find_probabilities(arguments, {arguments.outputs[1]});
      multiply(arguments, sum_over_keys_, probabilities_, values_, result_);
      put_back(arguments, layout_.like_context());
      return;
    }
    find_probabilities(arguments, {});
    take_out(arguments, layout_.like_context(AttentionLayout::gradient), context_gradient_);
    multiply(arguments, sum_over_queries_, probabilities_, context_gradient_, result_);
    put_back(arguments, layout_.values);

    multiply(arguments, compare_, context_gradient_, values_, score_gradient_);
    stream_.launch_threads(
        SoftmaxGradient{
            rows_, {probabilities_.in(arguments)}, score_scale(layout_), {score_gradient_.in(arguments)}},
        threads_for(rows_));
    multiply(arguments, sum_over_keys_, score_gradient_, keys_, result_);
    put_back(arguments, layout_.queries);
    multiply(arguments, sum_over_queries_, score_gradient_, queries_, result_);
    put_back(arguments, layout_.keys);
  }

 private:
  void take_out(const Arguments& arguments, const AttentionLayout::Part& part, Workspace::Part to) const {
    const auto [sizes, strides] = by_head(layout_, part);
    Mapping::copy(sizes, dense_view({DType::f32, sizes}),
                  {call_.inputs[part.input].dtype, strides, part.start})(stream_, to.in(arguments),
                                                                         arguments.inputs[part.input]);
  }

  /// From `result_` into the call's outputs.
  void put_back(const Arguments& arguments, const AttentionLayout::Part& part) const {
    const auto [sizes, strides] = by_head(layout_, part);
    Mapping::copy(sizes, {call_.outputs[part.output].dtype, strides, part.start},
                  dense_view({DType::f32, sizes}))(stream_, arguments.outputs[part.output],
                                                   result_.in(arguments));
  }

  void multiply(const Arguments& arguments, const BlasPlan& plan, Workspace::Part a, Workspace::Part b,
                Workspace::Part product) const {
    plan.run({b.in(arguments), a.in(arguments), product.in(arguments), for_blas_.in(arguments)});
  }

  void find_probabilities(const Arguments& arguments, Floats log_sums) const {
    take_out(arguments, layout_.queries, queries_);
    take_out(arguments, layout_.keys, keys_);
    take_out(arguments, layout_.values, values_);
    multiply(arguments, compare_, queries_, keys_, probabilities_);
    float* scores = probabilities_.in(arguments);
    if (const auto& mask = layout_.mask) {
      const View for_each_head{DType::f32, {mask->image_stride, 0, mask->query_stride, 1}};
      Mapping(scores_.shape, {Function::mask_scores}, dense_view(scores_), dense_view(scores_),
              for_each_head)(stream_, scores, scores, arguments.inputs[mask->input]);
    }
    stream_.launch_threads(Softmax{rows_,
                                   {scores},
                                   score_scale(layout_),
                                   /*is_logarithm=*/false,
                                   {scores},
                                   log_sums,
                                   /*allows_empty_rows=*/true},
                           threads_for(rows_));
  }

  const Stream& stream_;
  AttentionLayout layout_;
  OpCall call_;
  TensorType by_query_;
  TensorType by_key_;
  TensorType scores_;
  Rows rows_;
  BlasPlan compare_;
  BlasPlan sum_over_keys_;
  BlasPlan sum_over_queries_;
  Workspace::Part for_blas_;
  Workspace::Part result_;
  Workspace::Part probabilities_;
  Workspace::Part queries_;
  Workspace::Part keys_;
  Workspace::Part values_;
  Workspace::Part context_gradient_;
  Workspace::Part score_gradient_;
};

}  // namespace

Kernel unfused_attention(Gpu& gpu, const OpCall& call) {
  Workspace workspace;
  const UnfusedAttention steps(gpu, call, workspace);
  return {steps, workspace.bytes()};
}

}  // namespace sidelight::cuda
