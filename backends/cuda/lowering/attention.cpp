#include "cuda/lowering/attention.hpp"

#include "cuda/lowering/library_calls.hpp"
#include "cuda/lowering/through_cudnn.hpp"
#include "runtime/switches.hpp"

namespace sidelight::cuda {
namespace {

bool has_bf16_tensors(const OpCall& call) {
  return call.inputs[0].dtype == DType::bf16;
}

/// The same for both directions.
bool suits_cudnn(const OpCall& call) {
  const AttentionShape shape(call);
  // At these lengths, cuDNN up to 9.25 gives NaN gradients on Hopper for a row of very negative scores.
  const bool is_faulty_length = shape.tokens % 128 == 64;
  // The frontend keeps a float for each query at the start of the workspace, and gives the engine what
  // follows.
  const bool keeps_workspace_aligned = shape.batch * shape.heads * shape.tokens % 4 == 0;
  return has_bf16_tensors(call) && keeps_workspace_aligned && shape.head_size % 8 == 0 &&
         shape.head_size <= 128 && shape.heads <= most_grid_rows && shape.tokens > 1 && !is_faulty_length;
}

Kernel fused_attention(Gpu& gpu, const OpCall& call, const Engines& barred) {
  const CudnnPlan plan = gpu.cudnn.plan(attention_for(call), barred);
  const int64_t width = AttentionShape(call).width();
  const auto forward = [plan, width](const Arguments& arguments) {
    const auto* qkv = arguments.input<BFloat16>(0);
    plan.run({{Role::queries, qkv},
              {Role::keys, qkv + width},
              {Role::values, qkv + 2 * width},
              {Role::context, arguments.outputs[0]},
              {Role::log_sums, arguments.outputs[1]}},
             arguments.workspace);
  };
  const auto backward = [plan, width](const Arguments& arguments) {
    const auto* qkv = arguments.input<BFloat16>(1);
    const auto* gradients = arguments.output<BFloat16>(0);
    plan.run({{Role::context_gradient, arguments.inputs[0]},
              {Role::queries, qkv},
              {Role::keys, qkv + width},
              {Role::values, qkv + 2 * width},
              {Role::context, arguments.inputs[2]},
              {Role::log_sums, arguments.inputs[3]},
              {Role::query_gradient, gradients},
              {Role::key_gradient, gradients + width},
              {Role::value_gradient, gradients + 2 * width}},
             arguments.workspace);
  };
  const Route route{.name = plan.engine};
  return call.op == "attention" ? Kernel{forward, plan.workspace_bytes, route}
                                : Kernel{backward, plan.workspace_bytes, route};
}

Kernel attention(Gpu& gpu, const OpCall& call) {
  if (!has_bf16_tensors(call)) {
    return with_route(unfused_attention(gpu, call), Route::Kind::only, "own kernel");
  }
  if (is_disabled("fused_attention") || !Cudnn::has_sound_attention()) {
    return with_route(
        unfused_attention(gpu, call), Route::Kind::chosen,
        Cudnn::has_sound_attention() ? "own kernel, by a switch" : "own kernel, for an old cuDNN");
  }
  return cudnn_or_own(gpu, call, fused_attention, unfused_attention);
}

}  // namespace

Attention attention_for(const OpCall& call) {
  const AttentionShape shape(call);
  const Shape log_sums{shape.batch, shape.heads, shape.tokens, 1};
  return {.is_backward = call.op == "attention_grad",
          .qkv = shape.by_head(3),
          .context = shape.by_head(1),
          .log_sums = {log_sums, strides_of(log_sums)},
          .scale = shape.scale()};
}

void add_attention(LoweringTable& table) {
  table["attention"] = table["attention_grad"] = {attention, suits_cudnn};
}

}  // namespace sidelight::cuda
