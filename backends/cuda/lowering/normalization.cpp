// The fused ops are defined in runtime/rewrite.hpp and runtime/repetition.hpp.
#include "cuda/kernels/batch_norm.hpp"
#include "cuda/kernels/layer_norm.hpp"
#include "cuda/lowering/geometry.hpp"

namespace sidelight::cuda {
namespace {

float epsilon_of(const OpCall& call) {
  return static_cast<float>(call.number("epsilon"));
}

/// A batch norm's two sums for each channel, over the rows of all the ranks that hold some.
class ChannelSums {
 public:
  ChannelSums(Gpu& gpu, const OpCall& call, int width, Workspace& workspace)
      : gpu_(gpu),
        ranks_(ranks_of(call, gpu.ranks).count),
        shape_(as_matrix(call.inputs[0])),
        own_sums_(shape_, width, workspace),
        exchanged_(workspace.add_bytes(2 * shape_.columns * sizeof(double))) {}

  double all_rows() const { return static_cast<double>(shape_.rows * ranks_); }
  /// With several ranks, `finish` gets sums around 0, not around `centre`.
  bool is_shared() const { return ranks_ > 1; }

  template <typename Terms, typename Finish>
  void operator()(const Arguments& arguments, const Terms& terms, Floats centre, const Finish& finish) const {
    if (!is_shared()) {
      own_sums_(gpu_.stream, arguments, terms, finish);
      return;
    }
    auto* sums = exchanged_.in<double>(arguments);
    own_sums_(gpu_.stream, arguments, terms, ExportSums{centre, static_cast<double>(shape_.rows), sums});
    gpu_.nccl.sum({{sums, sums, static_cast<size_t>(2 * shape_.columns), DType::f64}});
    gpu_.stream.launch_threads(ImportSums<Finish>{finish, shape_.columns, sums}, shape_.columns);
  }

 private:
  Gpu& gpu_;
  int ranks_;
  Matrices shape_;
  ColumnSums own_sums_;
  Workspace::Part exchanged_;
};

/// (x, scale, shift[, residual])
template <int Width>
ScaleChannels<Width> scaling_of(const Operands& tensors) {
  return {.elements = tensors.call.inputs[0].elements(),
          .channels = tensors.call.inputs[0].shape.back(),
          .x = tensors.input(0),
          .scale = tensors.input(1),
          .shift = tensors.input(2),
          .residual = tensors.input(3),
          .has_relu = tensors.call.op.ends_with("_relu"),
          .y = tensors.output(0)};
}

Kernel scale_shift(Gpu& gpu, const OpCall& call) {
  return at_width_for(call.inputs[0].shape.back(), [&]<int Width>() {
    return Kernel{[&gpu, call](const Arguments& arguments) {
      const auto scaling = scaling_of<Width>({call, arguments});
      gpu.stream.launch_threads(scaling, scaling.elements / Width);
    }};
  });
}

Kernel batch_norm(Gpu& gpu, const OpCall& call) {
  const Matrices shape = as_matrix(call.inputs[0]);
  return at_width_for(shape.columns, [&]<int Width>() {
    Workspace workspace;
    const ChannelSums sums(gpu, call, Width, workspace);
    const Workspace::Part scale = workspace.add_floats(shape.columns);
    const auto run = [=, &gpu](const Arguments& arguments) {
      const Operands tensors{call, arguments};
      const Floats x = tensors.input(0);
      const FinishMoments statistics{.centre = sums.is_shared() ? Floats{} : x,
                                     .weight = tensors.input(1),
                                     .rows = sums.all_rows(),
                                     .epsilon = epsilon_of(call),
                                     .mean = tensors.output(1),
                                     .variance = tensors.output(2),
                                     .scale = tensors.scratch(scale)};
      sums(arguments, Moments<Width>{x}, /*centre=*/x, statistics);
      auto scaling = scaling_of<Width>(tensors);
      scaling.centre = statistics.mean;
      scaling.scale = statistics.scale;
      gpu.stream.launch_threads(scaling, scaling.elements / Width);
    };
    return Kernel{run, workspace.bytes()};
  });
}

/// (x, weight, bias, mean, variance[, residual])
Kernel batch_norm_apply(Gpu& gpu, const OpCall& call) {
  const int64_t channels = call.inputs[0].shape.back();
  return at_width_for(channels, [&]<int Width>() {
    const auto run = [=, &gpu](const Arguments& arguments) {
      const Operands tensors{call, arguments};
      auto scaling = scaling_of<Width>(tensors);
      scaling.centre = tensors.input(3);
      scaling.scale = {arguments.workspace};
      scaling.residual = tensors.input(5);
      gpu.stream.launch_threads(
          ScalesFromVariance{channels, tensors.input(1), tensors.input(4), epsilon_of(call), scaling.scale},
          channels);
      gpu.stream.launch_threads(scaling, scaling.elements / Width);
    };
    return Kernel{run, channels * sizeof(float)};
  });
}

/// (gradient, x, weight, mean, variance[, y[, second gradient]])
Kernel batch_norm_grad(Gpu& gpu, const OpCall& call) {
  const Matrices shape = as_matrix(call.inputs[0]);
  return at_width_for(shape.columns, [&]<int Width>() {
    Workspace workspace;
    const ChannelSums sums(gpu, call, Width, workspace);
    const Workspace::Part offset = workspace.add_floats(shape.columns);
    const Workspace::Part slope = workspace.add_floats(shape.columns);
    const Workspace::Part scale = workspace.add_floats(shape.columns);
    const auto run = [=, &gpu](const Arguments& arguments) {
      const Operands tensors{call, arguments};
      const GradientMoments<Width> terms{
          .gradient = {.gradient = tensors.input(0), .second = tensors.input(6), .y = tensors.input(5)},
          .x = tensors.input(1),
          .mean = tensors.input(3),
          .masked = tensors.output(3)};
      const GradientFactors factors{tensors.scratch(offset), tensors.scratch(slope), tensors.scratch(scale)};
      sums(arguments, terms, /*centre=*/{},
           FinishGradientMoments{.weight = tensors.input(2),
                                 .variance = tensors.input(4),
                                 .rows = sums.all_rows(),
                                 .epsilon = epsilon_of(call),
                                 .weight_gradient = tensors.output(1),
                                 .bias_gradient = tensors.output(2),
                                 .factors = factors});
      // A stored masked gradient may have overwritten the first.
      const MaskedGradient gradient = terms.masked.exists() ? MaskedGradient{terms.masked} : terms.gradient;
      const int64_t elements = shape.rows * shape.columns;
      gpu.stream.launch_threads(BatchNormInputGradient<Width>{elements, shape.columns, gradient, terms.x,
                                                              terms.mean, factors, tensors.output(0)},
                                elements / Width);
    };
    return Kernel{run, workspace.bytes()};
  });
}

Kernel layer_norm(Gpu& gpu, const OpCall& call) {
  return at_width_for(call.inputs[0].shape.back(), [&]<int Width>() {
    return Kernel{[&gpu, call, rows = divide_rows(call.inputs[0], Width)](const Arguments& arguments) {
      const Operands tensors{call, arguments};
      gpu.stream.launch_threads(LayerNorm<Width>{.rows = rows,
                                                 .x = tensors.input(0),
                                                 .weight = tensors.input(1),
                                                 .bias = tensors.input(2),
                                                 .epsilon = epsilon_of(call),
                                                 .y = tensors.output(0),
                                                 .statistics = {tensors.output(1), tensors.output(2)}},
                                threads_for(rows));
    }};
  });
}

Kernel layer_norm_grad(Gpu& gpu, const OpCall& call) {
  return at_width_for(call.inputs[0].shape.back(), [&]<int Width>() {
    Workspace workspace;
    const ColumnSums sums(as_matrix(call.inputs[0]), Width, workspace);
    const auto run = [&gpu, call, sums,
                      rows = divide_rows(call.inputs[0], Width)](const Arguments& arguments) {
      const Operands tensors{call, arguments};
      const LayerNormParameterTerms<Width> terms{.gradient = tensors.input(0),
                                                 .x = tensors.input(1),
                                                 .statistics = {tensors.input(3), tensors.input(4)}};
      // First, because the input's gradient may overwrite the one that arrives.
      sums(gpu.stream, arguments, terms, StoreSums{tensors.output(1), tensors.output(2)});
      gpu.stream.launch_threads(
          LayerNormInputGradient<Width>{rows, terms.gradient, terms.x, tensors.input(2), terms.statistics,
                                        tensors.input(5), tensors.output(0)},
          threads_for(rows));
    };
    return Kernel{run, workspace.bytes()};
  });
}

}  // namespace

void add_normalization(LoweringTable& table) {
  table["scale_shift"] = table["scale_shift_relu"] = {scale_shift, always};
  table["batch_norm"] = table["batch_norm_relu"] = {batch_norm, always};
  table["batch_norm_apply"] = table["batch_norm_apply_relu"] = {batch_norm_apply, always};
  table["batch_norm_grad"] = table["batch_norm_relu_grad"] = {batch_norm_grad, always};
  table["layer_norm"] = {layer_norm, always};
  table["layer_norm_grad"] = table["layer_norm_grad_add"] = {layer_norm_grad, always};
}

}  // namespace sidelight::cuda
