#include <optional>

#include "cuda/lowering/library_calls.hpp"
#include "cuda/lowering/mapping.hpp"

namespace sidelight::cuda {
namespace {

using Pass = Convolution::Pass;

/// Each is an input of the call, or its output.
struct ConvolutionTypes {
  Pass pass;
  TensorType x;
  TensorType weight;
  TensorType y;
};

ConvolutionTypes types_of(const OpCall& call) {
  if (call.op == "conv2d") {
    return {Pass::forward, call.inputs[0], call.inputs[1], call.outputs[0]};
  }
  if (call.op == "conv2d_grad_input") {
    return {Pass::input_gradient, call.outputs[0], call.inputs[1], call.inputs[0]};
  }
  return {Pass::weight_gradient, call.inputs[1], call.outputs[0], call.inputs[0]};
}

CudnnTensor channels_last(int64_t count, int64_t channels, int64_t height, int64_t width) {
  return {{count, channels, height, width}, {height * width * channels, 1, width * channels, channels}};
}

/// A tensor of the graph, and its copy in the workspace as cuDNN is told of it.
class Staged {
 public:
  /// `view` and `sizes` have their axes in cuDNN's order.
  Staged(const View& view, const Shape& sizes, DType dtype, const CudnnTensor& staged, Workspace& workspace)
      : is_padded_(sizes != staged.sizes),
        place_(workspace.add_bytes(TensorType{dtype, staged.sizes}.bytes())),
        clear_(Mapping::fill({dtype, staged.sizes}, 0)),
        to_copy_(with_channels_fastest(sizes, {dtype, staged.strides}, view)),
        from_copy_(with_channels_fastest(sizes, view, {dtype, staged.strides})) {}

  void* address(const Arguments& arguments) const { return place_.in<void>(arguments); }

  void* copy_in(const Stream& stream, const Arguments& arguments, const void* tensor) const {
    if (is_padded_) {
      clear_(stream, address(arguments));
    }
    to_copy_(stream, address(arguments), tensor);
    return address(arguments);
  }

  void copy_out(const Stream& stream, const Arguments& arguments) const {
    from_copy_(stream, arguments.outputs[0], address(arguments));
  }

 private:
  static Mapping with_channels_fastest(const Shape& sizes, const View& to, const View& from) {
    const Integers order{0, 2, 3, 1};
    return Mapping::copy({sizes[0], sizes[2], sizes[3], sizes[1]}, permuted(to, order),
                         permuted(from, order));
  }

  bool is_padded_;
  Workspace::Part place_;
  Mapping clear_;
  Mapping to_copy_;
  Mapping from_copy_;
};

/// The weight is always staged, and x only if its channels are padded.
class ConvolutionKernel {
 public:
  ConvolutionKernel(Gpu& gpu, const ConvolutionTypes& types, const Convolution& convolution,
                    Workspace& workspace)
      : stream_(gpu.stream),
        pass_(types.pass),
        plan_(gpu.cudnn.plan(convolution)),
        for_cudnn_(workspace.add_bytes(plan_.workspace_bytes)),
        weight_(dense_view(types.weight), types.weight.shape, convolution.dtype, convolution.weight,
                workspace) {
    const Shape& x = types.x.shape;
    if (x[3] != convolution.x.sizes[1]) {
      x_.emplace(permuted(dense_view(types.x), {0, 3, 1, 2}), Shape{x[0], x[3], x[1], x[2]},
                 convolution.dtype, convolution.x, workspace);
    }
  }

  void operator()(const Arguments& arguments) const {
    const void* first = arguments.inputs[0];
    const void* second = arguments.inputs[1];
    if (pass_ == Pass::forward) {
      run(arguments, staged_x(arguments, first), weight_.copy_in(stream_, arguments, second),
          arguments.outputs[0]);
    } else if (pass_ == Pass::weight_gradient) {
      run(arguments, staged_x(arguments, second), weight_.address(arguments), first);
      weight_.copy_out(stream_, arguments);
    } else {
      run(arguments, x_ ? x_->address(arguments) : arguments.outputs[0],
          weight_.copy_in(stream_, arguments, second), first);
      if (x_) {
        x_->copy_out(stream_, arguments);
      }
    }
  }

 private:
  const void* staged_x(const Arguments& arguments, const void* x) const {
    return x_ ? x_->copy_in(stream_, arguments, x) : x;
  }

  void run(const Arguments& arguments, const void* x, const void* weight, const void* y) const {
    plan_.run({{Role::x, x}, {Role::weight, weight}, {Role::y, y}}, for_cudnn_.in<void>(arguments));
  }

  const Stream& stream_;
  Pass pass_;
  CudnnPlan plan_;
  Workspace::Part for_cudnn_;
  Staged weight_;
  std::optional<Staged> x_;
};

Kernel convolve(Gpu& gpu, const OpCall& call) {
  Workspace workspace;
  const ConvolutionKernel kernel(gpu, types_of(call), convolution_for(call), workspace);
  return {kernel, workspace.bytes()};
}

bool has_maps_of_one_type(const OpCall& call) {
  const ConvolutionTypes types = types_of(call);
  return types.x.dtype == types.y.dtype;
}

}  // namespace

Convolution convolution_for(const OpCall& call) {
  const ConvolutionTypes types = types_of(call);
  const Shape& x = types.x.shape;
  const Shape& weight = types.weight.shape;
  const Shape& y = types.y.shape;
  const bool is_padded = types.x.dtype == DType::bf16 && call.integer("groups") == 1;
  const int64_t added = is_padded ? (8 - x[3] % 8) % 8 : 0;
  return {.pass = types.pass,
          .dtype = types.x.dtype,
          .x = channels_last(x[0], x[3] + added, x[1], x[2]),
          .weight = channels_last(weight[0], weight[1] + added, weight[2], weight[3]),
          .y = channels_last(y[0], y[3], y[1], y[2]),
          .stride = call.integer("stride"),
          .padding = call.integer("padding")};
}

void add_convolutions(LoweringTable& table) {
  table["conv2d"] = table["conv2d_grad_input"] =
      table["conv2d_grad_weight"] = {convolve, has_maps_of_one_type};
}

}  // namespace sidelight::cuda
