#include "cuda/lowering/through_cudnn.hpp"

#include <algorithm>
#include <span>

#include "base/context.hpp"
#include "base/text.hpp"
#include "cuda/lowering/mapping.hpp"

namespace sidelight::cuda {
namespace {

/// A route is this word, and then the engine of each part.
constexpr std::string_view library_name = "cuDNN";

Engines barred_for(Gpu& gpu, const std::string& op) {
  Engines engines;
  for (const std::string& route : gpu.avoided_routes[op]) {
    std::ranges::copy(split(route, ' '), std::inserter(engines, engines.end()));
  }
  engines.erase(std::string(library_name));
  return engines;
}

/// Which tensors of a call have an image in each row. The rest are a weight or its gradient.
struct Batched {
  explicit Batched(const OpCall& call)
      : inputs(call.op == "conv2d" || call.op == "conv2d_grad_input" ? 1 : call.inputs.size()),
        outputs(call.op == "conv2d_grad_weight" ? 0 : call.outputs.size()) {}

  /// So many of the leading ones.
  size_t inputs;
  size_t outputs;
};

int64_t most_images(const OpCall& call) {
  const Batched batched(call);
  int64_t images = most_grid_rows;
  for (const auto& types :
       {std::span(call.inputs).first(batched.inputs), std::span(call.outputs).first(batched.outputs)}) {
    for (const TensorType& type : types) {
      // Channels may be padded to a multiple of 8.
      const int64_t channels = type.shape.back();
      images =
          std::min(images, largest_index / (type.elements() / type.shape[0] / channels * (channels + 7)));
    }
  }
  // Each part then starts at a multiple of 16 bytes.
  return std::max<int64_t>(images / 8 * 8, 8);
}

OpCall on_images(OpCall call, int64_t images) {
  const Batched batched(call);
  for (const auto& types :
       {std::span(call.inputs).first(batched.inputs), std::span(call.outputs).first(batched.outputs)}) {
    for (TensorType& type : types) {
      type.shape[0] = images;
    }
  }
  return call;
}

Arguments from_image(int64_t first, const OpCall& call, Arguments arguments) {
  const Batched batched(call);
  const auto offset = [&](const TensorType& type) { return type.bytes() / type.shape[0] * first; };
  for (size_t index = 0; index < batched.inputs; ++index) {
    arguments.inputs[index] = arguments.input<std::byte>(index) + offset(call.inputs[index]);
  }
  for (size_t index = 0; index < batched.outputs; ++index) {
    arguments.outputs[index] = arguments.output<std::byte>(index) + offset(call.outputs[index]);
  }
  return arguments;
}

Kernel in_parts(Gpu& gpu, const OpCall& call, CudnnLowering with_cudnn) {
  const Engines barred = barred_for(gpu, call.op);
  const int64_t images = call.inputs[0].shape[0];
  const int64_t part = most_images(call);
  if (images <= part) {
    return with_cudnn(gpu, call, barred);
  }
  const Kernel whole_part = with_cudnn(gpu, on_images(call, part), barred);
  const Kernel last_part = with_cudnn(gpu, on_images(call, (images - 1) % part + 1), barred);
  const bool is_summed = Batched(call).outputs == 0;
  Workspace workspace;
  workspace.add_bytes(std::max(whole_part.workspace_bytes, last_part.workspace_bytes));
  const Workspace::Part term = workspace.add_bytes(is_summed ? call.outputs[0].bytes() : 0);
  const View dense = dense_view(call.outputs[0]);
  const Mapping add(call.outputs[0].shape, {Function::add}, dense, dense, dense);

  const auto run = [=, &gpu](const Arguments& arguments) {
    for (int64_t first = 0; first < images; first += part) {
      Arguments next = from_image(first, call, arguments);
      const bool is_added = is_summed && first > 0;
      if (is_added) {
        next.outputs[0] = term.in(arguments);
      }
      (first + part < images ? whole_part : last_part).run(next);
      if (is_added) {
        add(gpu.stream, arguments.outputs[0], arguments.outputs[0], next.outputs[0]);
      }
    }
  };
  return {run, workspace.bytes(), {.name = whole_part.route.name + " " + last_part.route.name}};
}

}  // namespace

Kernel with_route(Kernel kernel, Route::Kind kind, const std::string& name) {
  kernel.route = {kind, name};
  return kernel;
}

Kernel cudnn_or_own(Gpu& gpu, const OpCall& call, CudnnLowering with_cudnn, OwnLowering own) {
  try {
    const Kernel kernel = in_parts(gpu, call, with_cudnn);
    return with_route(kernel, Route::Kind::library, fmt::format("{} {}", library_name, kernel.route.name));
  } catch (const Error& failure) {
    if (gpu.ops_without_cudnn.insert(call.op).second) {
      remark("warning: Sidelight's own, slower kernel runs {} wherever cuDNN cannot. {}", call.op,
             failure.what());
    }
    return with_route(own(gpu, call), Route::Kind::fallback,
                      fmt::format("own kernel, since {}", failure.what()));
  }
}

}  // namespace sidelight::cuda
