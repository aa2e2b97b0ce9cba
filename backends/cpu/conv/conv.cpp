#include "cpu/conv/conv.hpp"

#include "cpu/conv/depthwise.hpp"
#include "cpu/conv/direct.hpp"
#include "cpu/conv/joined.hpp"
#include "cpu/conv/winograd/winograd.hpp"
#include "cpu/product/product.hpp"
#include "runtime/call_cost.hpp"

namespace sidelight::cpu {
namespace {

ConvShape shape_of(const OpCall& call) {
  const Convolution parts(call);
  const Shape& x = parts.x;
  const Shape& weights = parts.weight;
  return {.batch = x[0],
          .height = x[1],
          .width = x[2],
          .in_channels = x[3],
          .out_channels = weights[0],
          .kernel_height = weights[2],
          .kernel_width = weights[3],
          .stride = call.integer("stride"),
          .padding = call.integer("padding"),
          .groups = call.integer("groups"),
          .batches = parts.batches,
          .dtype = call.inputs[0].dtype,
          .finish = FinishInputs(call)};
}

template <ConvPass pass>
Kernel prepare(const OpCall& call) {
  const ConvShape shape = shape_of(call);
  if (pass == ConvPass::grad_weight && is_depthwise(shape)) {
    return shape.batches > 1 ? joined_weight_gradient(shape, depthwise_weight_gradient)
                             : depthwise_weight_gradient(shape);
  }
  if (winograd_pays(shape, pass)) {
    return winograd_conv(shape, pass);
  }
  return product_pays(shape, pass) ? as_product(shape, pass) : direct_conv(shape, pass);
}

template <ConvPass pass>
bool takes_bf16(const OpCall& call) {
  const ConvShape shape = shape_of(call);
  return direct_takes_bf16(shape, pass) && (pass != ConvPass::grad_weight || !is_depthwise(shape));
}

template <ConvPass pass>
void add_pass(KernelTable& kernels, Bf16Rules& bf16, std::initializer_list<const char*> ops) {
  for (const char* op : ops) {
    kernels[op] = prepare<pass>;
    bf16[op] = takes_bf16<pass>;
  }
}

}  // namespace

void add_conv_kernels(KernelTable& kernels, Bf16Rules& bf16) {
  add_pass<ConvPass::forward>(kernels, bf16,
                              {"conv2d", "conv2d_each", "conv2d_scale_shift", "conv2d_scale_shift_relu"});
  add_pass<ConvPass::grad_input>(kernels, bf16, {"conv2d_grad_input", "conv2d_grad_input_each"});
  add_pass<ConvPass::grad_weight>(kernels, bf16, {"conv2d_grad_weight", "conv2d_grad_weight_sum"});
}

}  // namespace sidelight::cpu
