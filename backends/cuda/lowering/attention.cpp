#include "cuda/lowering/attention.hpp"

#include "cuda/lowering/library_calls.hpp"
#include "cuda/lowering/through_cudnn.hpp"
#include "runtime/switches.hpp"

namespace sidelight::cuda {
namespace {

bool has_bf16_tensors(const OpCall& call) {
  return call.inputs[0].dtype == DType::bf16;
}

bool is_sound_length(int64_t tokens) {
  // At these lengths, cuDNN up to 9.25 gives NaN gradients on Hopper for a row of very negative scores.
  return tokens > 1 && tokens % 128 != 64;
}

/// The same for both directions.
bool suits_cudnn(const OpCall& call) {
  const AttentionLayout layout(call);
  // The frontend keeps a float for each query at the start of the workspace, and gives the engine what
  // follows.
  const bool keeps_workspace_aligned = layout.batch * layout.heads * layout.queries.tokens % 4 == 0;
  return has_bf16_tensors(call) && !layout.mask && keeps_workspace_aligned && layout.head_size % 8 == 0 &&
         layout.head_size <= 128 && layout.heads <= most_grid_rows &&
         is_sound_length(layout.queries.tokens) && is_sound_length(layout.keys.tokens);
}

Kernel fused_attention(Gpu& gpu, const OpCall& call, const Engines& barred) {
  const CudnnPlan plan = gpu.cudnn.plan(attention_for(call), barred);
  const auto run = [plan, layout = AttentionLayout(call)](const Arguments& arguments) {
    using Part = AttentionLayout::Part;
    const auto input = [&](const Part& part) { return arguments.input<BFloat16>(part.input) + part.start; };
    const auto output = [&](const Part& part) {
      return arguments.output<BFloat16>(part.output) + part.start;
    };
    std::map<Role, const void*> tensors{{Role::queries, input(layout.queries)},
                                        {Role::keys, input(layout.keys)},
                                        {Role::values, input(layout.values)}};
    if (layout.is_gradient) {
      tensors.insert({{Role::context_gradient, arguments.inputs[AttentionLayout::gradient]},
                      {Role::context, arguments.inputs[AttentionLayout::context]},
                      {Role::log_sums, arguments.inputs[AttentionLayout::log_sum_exp]},
                      {Role::query_gradient, output(layout.queries)},
                      {Role::key_gradient, output(layout.keys)},
                      {Role::value_gradient, output(layout.values)}});
    } else {
      tensors.insert({{Role::context, arguments.outputs[0]}, {Role::log_sums, arguments.outputs[1]}});
    }
    plan.run(tensors, arguments.workspace);
  };
  return {run, plan.workspace_bytes, {.name = plan.engine}};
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
  const AttentionLayout layout(call);
  const Shape log_sums{layout.batch, layout.heads, layout.queries.tokens, 1};
  return {.is_backward = layout.is_gradient,
          .queries = by_head(layout, layout.queries),
          .keys = by_head(layout, layout.keys),
          .context = by_head(layout, layout.like_context()),
          .log_sums = {log_sums, strides_of(log_sums)},
          .scale = score_scale(layout)};
}

void add_attention(LoweringTable& table) {
  table["attention"] = table["attention_grad"] = {attention, suits_cudnn};
}

}  // namespace sidelight::cuda
