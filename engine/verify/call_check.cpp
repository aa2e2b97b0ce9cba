#include "verify/call_check.hpp"

#include <algorithm>
#include <deque>
#include <numeric>
#include <utility>

#include "graph/op.hpp"
#include "runtime/precision.hpp"
#include "verify/call_inputs.hpp"
#include "verify/calls.hpp"
#include "verify/miniature.hpp"
#include "verify/oracle.hpp"

namespace sidelight {
namespace {

/// Smaller pieces are not worth a transfer of their own.
constexpr int64_t least_transfer = 1 << 16;

/// Offsets in one allocation.
struct Layout {
  Layout(const Plan& plan, size_t index) {
    const Node& node = plan.graph().nodes[index];
    for (const TensorType& input : node.call.inputs) {
      inputs.push_back(add(input.bytes()));
    }
    first_unwritten = bytes;
    const std::vector<InPlace> pairs = in_place_pairs(node.call);
    for (size_t output = 0; output < node.outputs.size(); ++output) {
      const auto over = std::ranges::find_if(pairs, [&](InPlace pair) {
        return pair.output == output &&
               plan.memory().values[node.outputs[output]] == plan.memory().values[node.inputs[pair.input]];
      });
      outputs.push_back(over != pairs.end() ? inputs[over->input] : add(node.call.outputs[output].bytes()));
    }
    workspace = add(plan.kernel(index)->workspace_bytes);
  }

  size_t add(size_t more) { return std::exchange(bytes, bytes + align_bytes(more)); }

  std::vector<size_t> inputs;
  std::vector<size_t> outputs;
  size_t workspace = 0;
  /// From here on are the outputs that have memory of their own, and the workspace.
  size_t first_unwritten = 0;
  size_t bytes = 0;
};

/// Fills device memory by uploading its start and doubling that on the device, which is far quicker.
class Filler {
 public:
  explicit Filler(Backend& backend) : backend_(backend) {}

  void repeat(std::byte* device, const HostTensor& small, const Tiling& tiling) {
    const RepeatedRows rows(tiling);
    const auto row_bytes = static_cast<int64_t>(rows.row_elements() * size_of(small.type().dtype));
    int64_t start_bytes = std::lcm(rows.period() * row_bytes, int64_t{tensor_alignment});
    start_bytes *= 1 + least_transfer / start_bytes;
    const HostTensor start = rows.leading(std::min(rows.count(), start_bytes / row_bytes), small);
    backend_.upload(device, start.data(), start.type().bytes());
    double_up(device, start_bytes, align_bytes(rows.count() * row_bytes));
  }

  /// With every bit set, which is NaN in each float type, so that what a kernel leaves unwritten shows.
  void poison(std::byte* device, size_t bytes) {
    const std::vector<uint8_t> start(std::min<size_t>(bytes, least_transfer), 0xff);
    if (bytes > 0) {
      backend_.upload(device, start.data(), start.size());
      double_up(device, start.size(), bytes);
    }
  }

  /// They must run before the memory is used.
  std::vector<Launch> copies;

 private:
  void double_up(std::byte* device, size_t done, size_t bytes) {
    for (; done < bytes; done *= 2) {
      const TensorType type{DType::f32, {static_cast<int64_t>(std::min(done, bytes - done) / sizeof(float))}};
      kernels_.push_back(backend_.prepare({.op = "copy", .inputs = {type}, .outputs = {type}}));
      copies.push_back({&kernels_.back(), {.inputs = {device}, .outputs = {device + done}}});
    }
  }

  Backend& backend_;
  std::deque<Kernel> kernels_;
};

HostTensor download(Backend& backend, const void* device, const TensorType& type) {
  HostTensor tensor(type);
  backend.download(tensor.data(), device, type.bytes());
  return tensor;
}

double error_in_samples(Backend& backend, const std::byte* device, DType dtype, const Tiling& tiling,
                        const HostTensor& expected, double least_scale) {
  const RepeatedRows rows(tiling);
  const int64_t period = rows.period();
  const int64_t length = period * (1 + least_transfer / (period * rows.row_elements()));
  const int64_t periods = rows.count() / period;
  // Each starts where a period does.
  std::vector<std::pair<int64_t, int64_t>> samples{{0, rows.count()}};
  if (rows.count() > 3 * length) {
    samples = {{0, length},
               {periods / 2 * period, length},
               {periods * period - length, length + rows.count() % period}};
  }
  const HostTensor want = rows.leading(samples.back().second, expected);
  double error = 0;
  for (const auto& [first, count] : samples) {
    const HostTensor got = download(backend, device + first * rows.row_elements() * size_of(dtype),
                                    {dtype, {count, rows.row_elements()}});
    error = std::max(error, relative_error(got, want, least_scale));
  }
  return error;
}

}  // namespace

std::string place_of(const Node& node) {
  return describe_call(node.call) + (node.path.empty() ? "" : " in " + node.path);
}

std::vector<size_t> distinct_nodes(const Plan& plan) {
  const std::vector<Node>& nodes = plan.graph().nodes;
  std::vector<size_t> distinct;
  for (size_t node = 0; node < nodes.size(); ++node) {
    const auto is_same = [&](size_t earlier) { return nodes[earlier].call == nodes[node].call; };
    if (plan.kernel(node) != nullptr && std::ranges::none_of(distinct, is_same)) {
      distinct.push_back(node);
    }
  }
  return distinct;
}

bool has_room_to_check(const Plan& plan, size_t node) {
  return plan.state_bytes() + Layout(plan, node).bytes <= plan.backend().memory_bytes();
}

Finding check_node(const Plan& plan, size_t node) {
  Backend& backend = plan.backend();
  const OpCall& call = plan.graph().nodes[node].call;
  const Miniature miniature = miniature_of(call);
  const std::vector<HostTensor> inputs = valid_inputs(miniature.call, call);

  const Layout layout(plan, node);
  const DeviceMemory memory = backend.allocate(layout.bytes);
  Filler filler(backend);
  Arguments arguments{.workspace = memory.get() + layout.workspace};
  for (size_t index = 0; index < inputs.size(); ++index) {
    filler.repeat(memory.get() + layout.inputs[index], inputs[index], miniature.inputs[index]);
    arguments.inputs.push_back(memory.get() + layout.inputs[index]);
  }
  for (const size_t offset : layout.outputs) {
    arguments.outputs.push_back(memory.get() + offset);
  }
  filler.poison(memory.get() + layout.first_unwritten, layout.bytes - layout.first_unwritten);
  std::vector<Launch> launches = filler.copies;
  launches.push_back({plan.kernel(node), arguments});
  const std::function<void()> program = backend.record(launches);
  program();
  // Training replays it from a graph, and a library's engine may fail only then. No such engine works in
  // place, so the inputs are intact.
  if (plan.kernel(node)->route.kind == Route::Kind::library) {
    program();
  }

  const std::vector<HostTensor> expected = expected_periods(miniature, inputs);
  backend.finish();
  // Statistics over two numbers leave a gradient that is 0 but for rounding. Inputs are of the order of 1.
  const bool may_cancel = is_normalisation(call) && call.outputs.size() > 1;
  const double least_scale = may_cancel ? 0.1 : 0;
  Finding finding{.bound = has_bf16(call) ? bf16_bound : long_sum_bound,
                  .place = place_of(plan.graph().nodes[node])};
  for (size_t index = 0; index < expected.size(); ++index) {
    finding.error =
        std::max(finding.error,
                 error_in_samples(backend, memory.get() + layout.outputs[index], call.outputs[index].dtype,
                                  miniature.outputs[index], expected[index], least_scale));
  }
  return finding;
}

Finding check_bf16_launches(const Executor& executor) {
  Backend& backend = executor.plan().backend();
  Finding worst{.bound = bf16_bound};
  for (size_t index = 0; index < executor.launched_nodes().size(); ++index) {
    const Node& node = *executor.launched_nodes()[index];
    const Launch& launch = executor.launches()[index];
    const bool is_compared = has_bf16(node.call);
    std::vector<HostTensor> inputs;
    for (size_t input = 0; is_compared && input < node.inputs.size(); ++input) {
      inputs.push_back(download(backend, launch.arguments.inputs[input], node.call.inputs[input]));
    }
    const std::function<void()> program = backend.record({launch});
    program();
    backend.finish();
    if (!is_compared) {
      continue;
    }
    const std::vector<HostTensor> expected = expected_outputs(node.call, inputs);
    // Some results, such as the gradient of a bias before a batch norm, are 0 but for rounding.
    const double least_scale = inputs.empty() ? 0 : 1e-3 * largest_size(inputs[0]);
    for (size_t output = 0; output < expected.size(); ++output) {
      const HostTensor got = download(backend, launch.arguments.outputs[output], node.call.outputs[output]);
      worst.keep_worse({relative_error(got, expected[output], least_scale), bf16_bound, place_of(node)});
    }
  }
  return worst;
}

}  // namespace sidelight
