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
        shape_(call),
        call_(call),
        heads_{DType::f32, {shape_.batch, shape_.heads, shape_.tokens, shape_.head_size}},
        scores_{DType::f32, {shape_.batch, shape_.heads, shape_.tokens, shape_.tokens}},
        rows_(divide_rows(scores_)),
        compare_(gpu.blas.plan(product_for(heads_, false, heads_, true, DType::f32))),
        mix_(gpu.blas.plan(product_for(scores_, false, heads_, false, DType::f32))),
        mix_transposed_(gpu.blas.plan(product_for(scores_, true, heads_, false, DType::f32))),
        for_blas_(workspace.add_bytes(
            std::max({compare_.workspace_bytes, mix_.workspace_bytes, mix_transposed_.workspace_bytes}))),
        result_(workspace.add_bytes(heads_.bytes())),
        probabilities_(workspace.add_bytes(scores_.bytes())) {
    for (Workspace::Part& part : qkv_) {
      part = workspace.add_bytes(heads_.bytes());
    }
    if (call.op == "attention_grad") {
      context_gradient_ = workspace.add_bytes(heads_.bytes());
      score_gradient_ = workspace.add_bytes(scores_.bytes());
    }
  }

  void forward(const Arguments& arguments) const {
    find_probabilities(arguments, 0, {arguments.outputs[1]});
    multiply(arguments, mix_, probabilities_, qkv_[values], result_);
    put_back(arguments, 1, 0);
  }

  void backward(const Arguments& arguments) const {
    find_probabilities(arguments, 1, {});
    take_out(arguments, 0, 1, 0, context_gradient_);
    multiply(arguments, mix_transposed_, probabilities_, context_gradient_, result_);
    put_back(arguments, 3, values);

    multiply(arguments, compare_, context_gradient_, qkv_[values], score_gradient_);
    stream_.launch_threads(
        SoftmaxGradient{
            rows_, {probabilities_.in(arguments)}, shape_.scale(), {score_gradient_.in(arguments)}},
        threads_for(rows_));
    multiply(arguments, mix_, score_gradient_, qkv_[keys], result_);
    put_back(arguments, 3, queries);
    multiply(arguments, mix_transposed_, score_gradient_, qkv_[queries], result_);
    put_back(arguments, 3, keys);
  }

 private:
  static constexpr int64_t queries = 0;
  static constexpr int64_t keys = 1;
  static constexpr int64_t values = 2;

  View packed(const TensorType& type, int64_t parts, int64_t part) const {
    return {type.dtype, shape_.by_head(parts).strides, part * shape_.width()};
  }

  void take_out(const Arguments& arguments, size_t input, int64_t parts, int64_t part,
                Workspace::Part to) const {
    Mapping::copy(heads_.shape, dense_view(heads_), packed(call_.inputs[input], parts, part))(
        stream_, to.in(arguments), arguments.inputs[input]);
  }

  /// From `result_` into the call's first output.
  void put_back(const Arguments& arguments, int64_t parts, int64_t part) const {
    Mapping::copy(heads_.shape, packed(call_.outputs[0], parts, part), dense_view(heads_))(
        stream_, arguments.outputs[0], result_.in(arguments));
  }

  void multiply(const Arguments& arguments, const BlasPlan& plan, Workspace::Part a, Workspace::Part b,
                Workspace::Part product) const {
    plan.run(b.in(arguments), a.in(arguments), product.in(arguments), for_blas_.in(arguments));
  }

  void find_probabilities(const Arguments& arguments, size_t qkv_input, Floats log_sums) const {
    for (const int64_t part : {queries, keys, values}) {
      take_out(arguments, qkv_input, 3, part, qkv_[part]);
    }
    multiply(arguments, compare_, qkv_[queries], qkv_[keys], probabilities_);
    const Floats scores{probabilities_.in(arguments)};
    stream_.launch_threads(Softmax{rows_, scores, shape_.scale(), /*is_logarithm=*/false, scores, log_sums},
                           threads_for(rows_));
  }

  const Stream& stream_;
  AttentionShape shape_;
  OpCall call_;
  TensorType heads_;
  TensorType scores_;
  Rows rows_;
  BlasPlan compare_;
  BlasPlan mix_;
  BlasPlan mix_transposed_;
  Workspace::Part for_blas_;
  Workspace::Part result_;
  Workspace::Part probabilities_;
  std::array<Workspace::Part, 3> qkv_;
  Workspace::Part context_gradient_;
  Workspace::Part score_gradient_;
};

}  // namespace

Kernel unfused_attention(Gpu& gpu, const OpCall& call) {
  Workspace workspace;
  const UnfusedAttention steps(gpu, call, workspace);
  const auto direction = call.op == "attention" ? &UnfusedAttention::forward : &UnfusedAttention::backward;
  return {std::bind_front(direction, steps), workspace.bytes()};
}

}  // namespace sidelight::cuda
