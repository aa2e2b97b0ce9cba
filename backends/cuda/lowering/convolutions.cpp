#include <algorithm>
#include <optional>

#include "cuda/kernels/convolution.hpp"
#include "cuda/kernels/filters.hpp"
#include "cuda/lowering/geometry.hpp"
#include "cuda/lowering/library_calls.hpp"
#include "cuda/lowering/mapping.hpp"
#include "cuda/lowering/through_cudnn.hpp"
#include "runtime/switches.hpp"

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

/// The weight's copy in the workspace, in cuDNN's order and type.
class StagedWeight {
 public:
  StagedWeight(const TensorType& weight, const Convolution& convolution, Workspace& workspace)
      : shape_{static_cast<int>(weight.shape[0]), static_cast<int>(weight.shape[1]),
               static_cast<int>(convolution.weight.sizes[1]),
               static_cast<int>(weight.shape[2] * weight.shape[3])},
        type_{convolution.dtype, convolution.weight.sizes},
        place_(workspace.add_bytes(type_.bytes())) {
    if (type_.elements() > INT32_MAX / 2) {
      throw Error("a convolution's weight of the shape {} is too large for the cuda backend",
                  format_shape(weight.shape));
    }
  }

  void* address(const Arguments& arguments) const { return place_.in<void>(arguments); }

  void* copy_in(const Stream& stream, const Arguments& arguments) const {
    stream.launch_threads(StageFilter{shape_, arguments.input(1), staged(arguments)},
                          type_.elements() / shape_.taps);
    return address(arguments);
  }

  void copy_out(const Stream& stream, const Arguments& arguments) const {
    stream.launch_threads(UnstageFilter{shape_, staged(arguments), arguments.output(0)},
                          int64_t{shape_.outputs} * shape_.inputs * shape_.taps);
  }

 private:
  Floats staged(const Arguments& arguments) const { return {address(arguments), type_.dtype == DType::bf16}; }

  FilterShape shape_;
  TensorType type_;
  Workspace::Part place_;
};

/// A copy of x in the workspace, with more channels.
class PaddedInput {
 public:
  PaddedInput(const TensorType& x, const TensorType& padded, Workspace& workspace)
      : place_(workspace.add_bytes(padded.bytes())),
        clear_(Mapping::fill(padded, 0)),
        pad_(Mapping::copy(x.shape, dense_view(padded), dense_view(x))),
        unpad_(Mapping::copy(x.shape, dense_view(x), dense_view(padded))) {}

  void* address(const Arguments& arguments) const { return place_.in<void>(arguments); }

  void* copy_in(const Stream& stream, const Arguments& arguments, const void* x) const {
    clear_(stream, address(arguments));
    pad_(stream, address(arguments), x);
    return address(arguments);
  }

  void copy_out(const Stream& stream, const Arguments& arguments) const {
    unpad_(stream, arguments.outputs[0], address(arguments));
  }

 private:
  Workspace::Part place_;
  Mapping clear_;
  Mapping pad_;
  Mapping unpad_;
};

class ConvolutionKernel {
 public:
  ConvolutionKernel(Gpu& gpu, const ConvolutionTypes& types, const Convolution& convolution, CudnnPlan plan,
                    Workspace& workspace)
      : stream_(gpu.stream),
        pass_(types.pass),
        plan_(std::move(plan)),
        for_cudnn_(workspace.add_bytes(plan_.workspace_bytes)),
        weight_(types.weight, convolution, workspace) {
    TensorType padded = types.x;
    padded.shape[3] = convolution.x.sizes[1];
    if (padded != types.x) {
      x_.emplace(types.x, padded, workspace);
    }
  }

  void operator()(const Arguments& arguments) const {
    const void* first = arguments.inputs[0];
    if (pass_ == Pass::forward) {
      run(arguments, padded(arguments, first), weight_.copy_in(stream_, arguments), arguments.outputs[0]);
    } else if (pass_ == Pass::weight_gradient) {
      run(arguments, padded(arguments, arguments.inputs[1]), weight_.address(arguments), first);
      weight_.copy_out(stream_, arguments);
    } else {
      run(arguments, x_ ? x_->address(arguments) : arguments.outputs[0], weight_.copy_in(stream_, arguments),
          first);
      if (x_) {
        x_->copy_out(stream_, arguments);
      }
    }
  }

 private:
  const void* padded(const Arguments& arguments, const void* x) const {
    return x_ ? x_->copy_in(stream_, arguments, x) : x;
  }

  void run(const Arguments& arguments, const void* x, const void* weight, const void* y) const {
    plan_.run({{Role::x, x}, {Role::weight, weight}, {Role::y, y}}, for_cudnn_.in<void>(arguments));
  }

  const Stream& stream_;
  Pass pass_;
  CudnnPlan plan_;
  Workspace::Part for_cudnn_;
  StagedWeight weight_;
  std::optional<PaddedInput> x_;
};

Kernel cudnn_convolution(Gpu& gpu, const OpCall& call, const Engines& barred) {
  const Convolution convolution = convolution_for(call);
  const CudnnPlan& plan = gpu.cudnn.plan(convolution, barred);
  Workspace workspace;
  const ConvolutionKernel kernel(gpu, types_of(call), convolution, plan, workspace);
  return {kernel, workspace.bytes(), {.name = plan.engine}};
}

Kernel own_weight_gradient(Gpu& gpu, const OpCall& call, const ConvolutionShape& shape) {
  constexpr int64_t enough_threads = 1 << 20;
  const int64_t elements = call.outputs[0].elements();
  const int64_t shares = std::clamp<int64_t>(enough_threads / elements, 1, shape.y.images * shape.y.height);
  Workspace workspace;
  const Workspace::Part sums = workspace.add_floats(shares * elements);
  const ColumnSums add_shares({1, shares, elements}, 1, workspace);
  const auto run = [=, &gpu](const Arguments& arguments) {
    const Operands tensors{call, arguments};
    gpu.stream.launch_threads(ConvolutionWeightShares{shape, tensors.input(0), tensors.input(1), elements,
                                                      shares, sums.in(arguments)},
                              shares * elements);
    add_shares(gpu.stream, arguments, Elements<1>{tensors.scratch(sums)}, StoreSums{tensors.output(0)});
  };
  return {run, workspace.bytes()};
}

Kernel own_convolution(Gpu& gpu, const OpCall& call) {
  const ConvolutionTypes types = types_of(call);
  const Shape& weight = types.weight.shape;
  const ConvolutionShape shape{.x = as_feature_maps(types.x),
                               .y = as_feature_maps(types.y),
                               .rows = static_cast<int>(weight[2]),
                               .columns = static_cast<int>(weight[3]),
                               .stride = static_cast<int>(call.integer("stride")),
                               .padding = static_cast<int>(call.integer("padding")),
                               .group_inputs = static_cast<int>(weight[1]),
                               .group_outputs = static_cast<int>(weight[0] / call.integer("groups"))};
  if (types.pass == Pass::weight_gradient) {
    return own_weight_gradient(gpu, call, shape);
  }
  return {[=, &gpu](const Arguments& arguments) {
    const Operands tensors{call, arguments};
    if (types.pass == Pass::forward) {
      gpu.stream.launch_threads(Convolve{shape, tensors.input(0), arguments.input(1), tensors.output(0)},
                                shape.y.elements());
    } else {
      gpu.stream.launch_threads(
          ConvolutionInputGradient{shape, tensors.input(0), arguments.input(1), tensors.output(0)},
          shape.x.elements());
    }
  }};
}

Kernel convolve(Gpu& gpu, const OpCall& call) {
  return is_disabled("cudnn_convolutions")
             ? with_route(own_convolution(gpu, call), Route::Kind::chosen, "own kernel, by a switch")
             : cudnn_or_own(gpu, call, cudnn_convolution, own_convolution);
}

bool has_maps_of_one_type(const OpCall& call) {
  const ConvolutionTypes types = types_of(call);
  return types.x.dtype == types.y.dtype && types.weight.dtype == DType::f32;
}

}  // namespace

Convolution convolution_for(const OpCall& call) {
  const ConvolutionTypes types = types_of(call);
  const Shape& x = types.x.shape;
  const Shape& weight = types.weight.shape;
  const Shape& y = types.y.shape;
  const bool is_padded = types.x.dtype == DType::bf16 && call.integer("groups") == 1 && weight[2] < 8;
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
