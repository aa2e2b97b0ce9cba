#include "cpu/conv/direct.hpp"

#include <algorithm>
#include <unordered_map>

#include "cpu/conv/joined.hpp"
#include "cpu/onednn.hpp"
#include "cpu/product/packed_weights.hpp"
#include "cpu/product/windows.hpp"
#include "cpu/split.hpp"

namespace sidelight::cpu {
namespace {

using dnnl::memory;
using Layout = memory::format_tag;

memory::desc describe(const memory::dims& sizes, DType dtype, Layout layout) {
  return {sizes, dtype == DType::bf16 ? memory::data_type::bf16 : memory::data_type::f32, layout};
}

memory::desc describe_weights(const ConvShape& shape, DType dtype, bool any_layout) {
  memory::dims sizes = {shape.out_channels / shape.groups, shape.in_channels / shape.groups,
                        shape.kernel_height, shape.kernel_width};
  if (shape.groups == 1) {
    return describe(sizes, dtype, any_layout ? Layout::any : Layout::oihw);
  }
  sizes.insert(sizes.begin(), shape.groups);
  return describe(sizes, dtype, any_layout ? Layout::any : Layout::goihw);
}

/// Maps stay channels-last; oneDNN chooses the layout of the weights.
dnnl::primitive_desc describe_convolution(const ConvShape& shape, ConvPass pass) {
  const auto x =
      describe({shape.batch, shape.in_channels, shape.height, shape.width}, shape.dtype, Layout::nhwc);
  const auto y = describe({shape.batch, shape.out_channels, shape.out_height(), shape.out_width()},
                          shape.dtype, Layout::nhwc);
  const auto weights = describe_weights(shape, shape.dtype, true);
  const memory::dims strides(2, shape.stride);
  const memory::dims padding(2, shape.padding);
  const auto algorithm = dnnl::algorithm::convolution_direct;
  const auto attributes = primitive_attributes();

  dnnl::convolution_forward::primitive_desc forward(engine(), dnnl::prop_kind::forward_training, algorithm, x,
                                                    weights, y, strides, padding, padding, attributes);
  switch (pass) {
    case ConvPass::forward:
      return forward;
    case ConvPass::grad_input:
      return dnnl::convolution_backward_data::primitive_desc(engine(), algorithm, x, weights, y, strides,
                                                             padding, padding, forward, attributes);
    default:
      return dnnl::convolution_backward_weights::primitive_desc(
          engine(), algorithm, x, describe_weights(shape, DType::f32, true), y, strides, padding, padding,
          forward, attributes);
  }
}

/// A primitive with a memory object for each argument, so that a call only sets addresses.
class BoundPrimitive {
 public:
  BoundPrimitive(const dnnl::primitive_desc_base& description, std::initializer_list<int> names)
      : primitive_(description.get()), stream_(engine()) {
    for (const int name : names) {
      add_argument(description, name);
    }
    add_argument(description, DNNL_ARG_SCRATCHPAD);
  }

  size_t bytes(int name) const { return arguments_.at(name).get_desc().get_size(); }

  void run(std::initializer_list<std::pair<int, const void*>> addresses) {
    for (const auto& [name, address] : addresses) {
      arguments_.at(name).set_data_handle(const_cast<void*>(address));
    }
    primitive_.execute(stream_, arguments_);
    stream_.wait();
  }

 private:
  void add_argument(const dnnl::primitive_desc_base& description, int name) {
    arguments_[name] =
        memory(description.query_md(dnnl::query::exec_arg_md, name), engine(), DNNL_MEMORY_NONE);
  }

  dnnl::primitive primitive_;
  dnnl::stream stream_;
  std::unordered_map<int, memory> arguments_;
};

BoundPrimitive make_reorder(const memory::desc& from, const memory::desc& to) {
  return {dnnl::reorder::primitive_desc(engine(), from, engine(), to, primitive_attributes()),
          {DNNL_ARG_FROM, DNNL_ARG_TO}};
}

// Each workspace holds the weights in oneDNN's layout, then a scratchpad that the primitives use in turn.

/// The forward pass or the input gradient, which differ only in the names of the maps.
Kernel apply_weights(const ConvShape& shape, const dnnl::primitive_desc& description,
                     const memory::desc& plain_weights, int source, int result) {
  auto reorder = make_reorder(plain_weights, description.weights_desc(0));
  BoundPrimitive convolution(description, {source, DNNL_ARG_WEIGHTS, result});
  const size_t weight_bytes = align_bytes(convolution.bytes(DNNL_ARG_WEIGHTS));
  const size_t scratch_bytes =
      std::max(reorder.bytes(DNNL_ARG_SCRATCHPAD), convolution.bytes(DNNL_ARG_SCRATCHPAD));

  auto pack = [=](const Arguments& arguments, void* weights) mutable {
    std::byte* scratch = static_cast<std::byte*>(arguments.workspace) + weight_bytes;
    reorder.run({{DNNL_ARG_FROM, arguments.inputs[shape.batches]},
                 {DNNL_ARG_TO, weights},
                 {DNNL_ARG_SCRATCHPAD, scratch}});
  };
  auto convolve = [=](const Arguments& arguments, const void* weights) mutable {
    std::byte* scratch = static_cast<std::byte*>(arguments.workspace) + weight_bytes;
    for (size_t batch = 0; batch < arguments.outputs.size(); ++batch) {
      convolution.run({{source, arguments.inputs[batch]},
                       {DNNL_ARG_WEIGHTS, weights},
                       {result, arguments.outputs[batch]},
                       {DNNL_ARG_SCRATCHPAD, scratch}});
    }
  };
  return with_packed_weights(shape, weight_bytes, weight_bytes + scratch_bytes, pack, convolve);
}

Kernel weight_gradient(const dnnl::primitive_desc& description, const memory::desc& plain_weights) {
  BoundPrimitive convolution(description, {DNNL_ARG_DIFF_DST, DNNL_ARG_SRC, DNNL_ARG_DIFF_WEIGHTS});
  auto reorder = make_reorder(description.diff_weights_desc(0), plain_weights);
  const size_t weight_bytes = align_bytes(convolution.bytes(DNNL_ARG_DIFF_WEIGHTS));
  const size_t scratch_bytes =
      std::max(reorder.bytes(DNNL_ARG_SCRATCHPAD), convolution.bytes(DNNL_ARG_SCRATCHPAD));

  auto run = [=](const Arguments& arguments) mutable {
    auto* weights = static_cast<std::byte*>(arguments.workspace);
    std::byte* scratch = weights + weight_bytes;
    convolution.run({{DNNL_ARG_DIFF_DST, arguments.inputs[0]},
                     {DNNL_ARG_SRC, arguments.inputs[1]},
                     {DNNL_ARG_DIFF_WEIGHTS, weights},
                     {DNNL_ARG_SCRATCHPAD, scratch}});
    reorder.run(
        {{DNNL_ARG_FROM, weights}, {DNNL_ARG_TO, arguments.outputs[0]}, {DNNL_ARG_SCRATCHPAD, scratch}});
  };
  return {run, weight_bytes + scratch_bytes};
}

/// A strided 1x1 convolution is an unstrided one on the pixels that it sees. oneDNN picks those out too, but
/// for the weight gradient of a narrow layer it then writes past its scratchpad.
Kernel strided_pointwise_weight_gradient(const ConvShape& shape) {
  ConvShape picked = shape;
  picked.height = shape.out_height();
  picked.width = shape.out_width();
  picked.stride = 1;
  const Kernel unstrided = direct_conv(picked, ConvPass::grad_weight);
  const size_t pixel_bytes = shape.in_channels * size_of(shape.dtype);
  const size_t picked_bytes = align_bytes(shape.out_pixels() * pixel_bytes);
  const Split rows(shape.out_pixels(), shape.in_channels);

  const auto run = [=, windows = Windows(shape)](const Arguments& arguments) {
    auto* pixels = static_cast<std::byte*>(arguments.workspace);
    rows.run([&](Part part) {
      windows.copy({arguments.inputs[1], shape.dtype}, {part.begin, part.end - part.begin},
                   {0, shape.in_channels}, pixels + part.begin * pixel_bytes);
    });
    unstrided.run({.inputs = {arguments.inputs[0], pixels},
                   .outputs = arguments.outputs,
                   .workspace = pixels + picked_bytes});
  };
  return {run, picked_bytes + unstrided.workspace_bytes};
}

}  // namespace

bool direct_takes_bf16(const ConvShape& shape, ConvPass pass) {
  // For a map narrower than the stride, oneDNN 3.13's bf16 weight gradient reads scratch that it never wrote.
  return bf16_unit() != Bf16Unit::none && (pass != ConvPass::grad_weight || shape.width >= shape.stride);
}

Kernel direct_conv(const ConvShape& shape, ConvPass pass) {
  if (pass == ConvPass::grad_weight && shape.batches > 1) {
    return joined_weight_gradient(
        shape, [](const ConvShape& one) { return direct_conv(one, ConvPass::grad_weight); });
  }
  const bool is_pointwise = shape.kernel_height == 1 && shape.kernel_width == 1 && shape.padding == 0;
  if (pass == ConvPass::grad_weight && is_pointwise && shape.stride > 1) {
    return strided_pointwise_weight_gradient(shape);
  }
  const auto description = describe_convolution(shape, pass);
  const auto plain_weights = describe_weights(shape, DType::f32, false);
  switch (pass) {
    case ConvPass::forward:
      return shape.finish.after(apply_weights(shape, description, plain_weights, DNNL_ARG_SRC, DNNL_ARG_DST),
                                {shape.dtype, {shape.out_pixels(), shape.out_channels}});
    case ConvPass::grad_input:
      return apply_weights(shape, description, plain_weights, DNNL_ARG_DIFF_DST, DNNL_ARG_DIFF_SRC);
    default:
      return weight_gradient(description, plain_weights);
  }
}

}  // namespace sidelight::cpu
