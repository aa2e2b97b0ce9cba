#include "verify/peak.hpp"

#include <algorithm>
#include <cmath>

#include "base/random.hpp"
#include "base/stopwatch.hpp"
#include "graph/host_tensor.hpp"
#include "runtime/call_cost.hpp"

namespace sidelight {
namespace {

/// Not zeros, on which a processor draws less power and so runs faster.
DeviceMemory random_memory(Backend& backend, const TensorType& type) {
  Random random(0, "peak");
  Numbers numbers(std::min<int64_t>(type.elements(), 1 << 18));
  std::ranges::generate(numbers, [&] { return random.uniform(-1, 1); });
  const HostTensor piece({type.dtype, {std::ssize(numbers)}}, numbers);
  const size_t piece_bytes = piece.type().bytes();
  DeviceMemory memory = backend.allocate(type.bytes());
  for (size_t offset = 0; offset < type.bytes(); offset += piece_bytes) {
    backend.upload(memory.get() + offset, piece.data(), std::min(piece_bytes, type.bytes() - offset));
  }
  return memory;
}

double best_seconds(Backend& backend, const OpCall& call, int64_t runs) {
  const Kernel kernel = backend.prepare(call);
  const DeviceMemory workspace = backend.allocate(std::max<size_t>(kernel.workspace_bytes, 1));
  const DeviceMemory output = backend.allocate(call.outputs[0].bytes());
  Arguments arguments{.outputs = {output.get()}, .workspace = workspace.get()};
  std::vector<DeviceMemory> inputs;
  for (const TensorType& type : call.inputs) {
    inputs.push_back(random_memory(backend, type));
    arguments.inputs.push_back(inputs.back().get());
  }
  const LaunchTimer timer(backend, {&kernel, arguments});
  double best = HUGE_VAL;
  // One more, because the first touches the output's pages.
  for (int64_t run = 0; run <= runs; ++run) {
    best = std::min(best, timer.seconds());
  }
  return best;
}

OpCall square_product(const Backend& backend, DType precision, int64_t side) {
  const TensorType matrix{precision, {side, side}};
  OpCall call{.op = "matmul",
              .attributes = {{"transpose_a", false}, {"transpose_b", false}},
              .inputs = {matrix, matrix},
              .outputs = {matrix}};
  return precision == DType::bf16 && !backend.takes_bf16(call) ? square_product(backend, DType::f32, side)
                                                               : call;
}

}  // namespace

Peak measure_peak(Backend& backend, DType precision, int64_t runs) {
  constexpr int64_t largest_side = 8192;
  constexpr double long_enough = 0.03;
  Peak peak;
  double seconds = 0;
  for (int64_t side = 256; side <= largest_side && seconds < long_enough; side *= 2) {
    const OpCall product = square_product(backend, precision, side);
    seconds = best_seconds(backend, product, runs);
    peak.flops_per_s = std::max(peak.flops_per_s, count_flops(product) / seconds);
  }
  const TensorType block{DType::f32, {int64_t{1} << 25}};
  const OpCall copy{.op = "copy", .inputs = {block}, .outputs = {block}};
  peak.bytes_per_s = count_bytes(copy) / best_seconds(backend, copy, runs);
  return peak;
}

LaunchTimer::LaunchTimer(Backend& backend, const Launch& launch)
    : backend_(backend),
      repeats_(backend.is_gpu() ? 10 : 1),
      program_(backend.record(std::vector(repeats_, launch))) {
  // A GPU's program is captured during its first runs.
  for (int run = 0; backend.is_gpu() && run < 2; ++run) {
    program_();
  }
}

double LaunchTimer::seconds() const {
  backend_.finish();
  const Stopwatch time;
  program_();
  backend_.finish();
  return time.seconds() / static_cast<double>(repeats_);
}

}  // namespace sidelight
