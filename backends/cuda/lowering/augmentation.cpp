#include <algorithm>

#include "cuda/kernels/augment.hpp"
#include "cuda/lowering/geometry.hpp"

namespace sidelight::cuda {
namespace {

Samples samples_of(DType dtype) {
  if (dtype == DType::f32) {
    return Samples::f32;
  }
  return dtype == DType::u8 ? Samples::u8 : Samples::u16;
}

common::Interpolation interpolation_named(const std::string& name) {
  if (name != "bilinear" && name != "bicubic") {
    throw Error("augment: the interpolation must be 'bilinear' or 'bicubic', not '{}'", name);
  }
  return name == "bicubic" ? common::Interpolation::bicubic : common::Interpolation::bilinear;
}

Kernel augment(Gpu& gpu, const OpCall& call) {
  const FeatureMaps source = as_feature_maps(call.inputs[0]);
  const FeatureMaps view = as_feature_maps(call.outputs[0]);
  const FeatureMaps halfway{source.images, source.height, view.width, source.channels};
  const Samples samples = samples_of(call.inputs[0].dtype);
  const bool is_picture = samples == Samples::u8 && (view.channels == 1 || view.channels == 3);
  const auto interpolation = interpolation_named(call.text("interpolation"));
  const Matrices units{view.images, view.height * view.width,
                       Jitter{{view, nullptr, is_picture}}.units_in_pixel()};
  const int64_t unit_count = units.count * units.rows * units.columns;

  Workspace workspace;
  const Workspace::Part first_buffer = workspace.add_floats(std::max(halfway.elements(), view.elements()));
  const Workspace::Part second_buffer = workspace.add_floats(view.elements());
  const Workspace::Part means = workspace.add_floats(units.count * units.columns);
  const ColumnSums sum_greys(units, GreyShares::width, workspace);

  const auto run = [=, &gpu](const Arguments& arguments) {
    const Stream& stream = gpu.stream;
    const Augmentation all{view, arguments.input<AugmentDraw>(1), is_picture};
    // Each pass that reads neighbours goes from one of these to the other.
    float* first = first_buffer.in(arguments);
    float* second = second_buffer.in(arguments);
    const Jitter jitter{all, first};

    stream.launch_threads(
        ResizeAcross{all, interpolation, source, samples, arguments.inputs[0], halfway, first},
        halfway.elements());
    stream.launch_threads(ResizeDown{all, interpolation, source, halfway, first, second, stream.fault()},
                          view.elements());
    stream.launch_threads(TurnView{all, second, first}, view.elements());
    sum_greys(stream, arguments, GreyShares{jitter}, StoreSums{{means.in(arguments)}});
    stream.launch_threads(Recolour{jitter, means.in(arguments)}, unit_count);
    stream.launch_threads(BlurAcross{all, first, second}, view.elements());
    stream.launch_threads(BlurDownAndFinish{all, second, arguments.input(2), arguments.input(3),
                                            Operands{call, arguments}.output(0)},
                          unit_count);
  };
  return {run, workspace.bytes()};
}

}  // namespace

void add_augmentation(LoweringTable& table) {
  table["augment"] = {augment, always};
}

}  // namespace sidelight::cuda
