#include "cpu/conv/conv.hpp"

#include "cpu/conv/depthwise.hpp"
#include "cpu/conv/direct.hpp"
#include "cpu/conv/winograd/winograd.hpp"

namespace sidelight::cpu {
namespace {

ConvShape shape_of(const OpCall& call, ConvPass pass) {
  const Shape& x = pass == ConvPass::forward      ? call.inputs[0].shape
                   : pass == ConvPass::grad_input ? call.outputs[0].shape
                                                  : call.inputs[1].shape;
  const Shape& weights = pass == ConvPass::grad_weight ? call.outputs[0].shape : call.inputs[1].shape;
  return {.batch = x[0],
          .height = x[1],
          .width = x[2],
          .in_channels = x[3],
          .out_channels = weights[0],
          .kernel_height = weights[2],
          .kernel_width = weights[3],
          .stride = call.integer("stride"),
          .padding = call.integer("padding"),
          .groups = call.integer("groups")};
}

template <ConvPass pass>
Kernel prepare(const OpCall& call) {
  const ConvShape shape = shape_of(call, pass);
  if (pass == ConvPass::grad_weight && is_depthwise(shape)) {
    return depthwise_weight_gradient(shape);
  }
  return winograd_pays(shape, pass) ? winograd_conv(shape, pass) : direct_conv(shape, pass);
}

}  // namespace

void add_conv_kernels(KernelTable& kernels) {
  kernels["conv2d"] = prepare<ConvPass::forward>;
  kernels["conv2d_grad_input"] = prepare<ConvPass::grad_input>;
  kernels["conv2d_grad_weight"] = prepare<ConvPass::grad_weight>;
}

}  // namespace sidelight::cpu
