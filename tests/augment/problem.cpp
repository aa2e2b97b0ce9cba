#include "problem.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <cstring>
#include <limits>
#include <memory>

#include "cpu/augment/augment.hpp"
#include "support/computation.hpp"

namespace sidelight::test {
namespace {

/// Aligned memory with every bit set, which is NaN in both float types, and a guard zone after it.
class PoisonedBuffer {
 public:
  explicit PoisonedBuffer(size_t bytes)
      : bytes_(bytes), storage_(tensor_alignment + bytes + guard_bytes, poison), data_(storage_.data()) {
    size_t space = storage_.size();
    std::align(tensor_alignment, bytes + guard_bytes, data_, space);
  }

  void* data() const { return data_; }
  bool guard_is_intact() const {
    const uint8_t* guard = static_cast<const uint8_t*>(data_) + bytes_;
    return std::all_of(guard, guard + guard_bytes, [](uint8_t byte) { return byte == poison; });
  }

 private:
  static constexpr size_t guard_bytes = 1024;
  static constexpr uint8_t poison = 0xff;

  size_t bytes_;
  std::vector<uint8_t> storage_;
  void* data_;
};

/// Exactly as large as the values, so that a sanitizer sees any read past them.
std::vector<std::byte> encode(const std::vector<double>& values, DType dtype) {
  std::vector<std::byte> bytes(values.size() * size_of(dtype));
  visit_dtype(dtype, [&]<typename T>(T) {
    for (size_t i = 0; i < values.size(); ++i) {
      const auto value = static_cast<T>(values[i]);
      std::memcpy(&bytes[i * sizeof(T)], &value, sizeof(T));
    }
  });
  return bytes;
}

std::vector<double> decode(const void* data, const TensorType& type) {
  return visit_dtype(type.dtype, [&]<typename T>(T) {
    const auto* values = static_cast<const T*>(data);
    return std::vector<double>(values, values + type.elements());
  });
}

/// Takes its arguments in the host's memory, wherever the backend computes.
Kernel through_copies(Backend& backend, const OpCall& call) {
  return {[&backend, call, kernel = backend.prepare(call)](const Arguments& on_host) {
    std::vector<DeviceMemory> memory;
    const auto allocate = [&](size_t bytes) { return memory.emplace_back(backend.allocate(bytes)).get(); };
    Arguments arguments{.outputs = {allocate(call.outputs[0].bytes())},
                        .workspace = allocate(kernel.workspace_bytes)};
    for (size_t index = 0; index < call.inputs.size(); ++index) {
      std::byte* input = allocate(call.inputs[index].bytes());
      backend.upload(input, on_host.inputs[index], call.inputs[index].bytes());
      arguments.inputs.push_back(input);
    }
    const std::function<void()> program = backend.record({{&kernel, arguments}});
    program();
    backend.download(on_host.outputs[0], arguments.outputs[0], call.outputs[0].bytes());
  }};
}

}  // namespace

void add_tested_kernel(KernelTable& kernels) {
  if (const char* chosen = std::getenv("SIDELIGHT_TEST_BACKEND")) {
    kernels["augment"] = std::bind_front(through_copies, std::ref(testing::backend_named(chosen)));
  } else {
    cpu::add_augment_kernel(kernels);
  }
}

std::vector<double> run_augment(void (*add_kernel)(KernelTable&), const AugmentProblem& problem,
                                DType float_type) {
  const int64_t batch = std::ssize(problem.draws);
  const int64_t channels = problem.source.channels;
  const OpCall call{
      .op = "augment",
      .attributes = {{"interpolation", problem.interpolation}},
      .inputs = {{problem.dtype, {batch, problem.source.height, problem.source.width, channels}},
                 {DType::f32, {batch, augment_draw_floats}},
                 {float_type, {channels}},
                 {float_type, {channels}}},
      .outputs = {{float_type, {batch, problem.height, problem.width, channels}}}};
  REQUIRE(std::ssize(problem.pixels) == call.inputs[0].elements());
  KernelTable kernels;
  add_kernel(kernels);
  const Kernel kernel = kernels.at("augment")(call);

  const bool normalise = !problem.mean.empty();
  const auto images = encode(problem.pixels, problem.dtype);
  const auto mean = encode(normalise ? problem.mean : std::vector<double>(channels, 0), float_type);
  const auto deviation = encode(normalise ? problem.deviation : std::vector<double>(channels, 1), float_type);
  const PoisonedBuffer output(call.outputs[0].bytes());
  const PoisonedBuffer workspace(kernel.workspace_bytes);
  kernel.run({.inputs = {images.data(), problem.draws.data(), mean.data(), deviation.data()},
              .outputs = {output.data()},
              .workspace = workspace.data()});
  REQUIRE(output.guard_is_intact());
  REQUIRE(workspace.guard_is_intact());
  return decode(output.data(), call.outputs[0]);
}

double largest_difference(const std::vector<double>& got, const std::vector<double>& want) {
  REQUIRE(got.size() == want.size());
  double largest = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    const double difference = std::abs(got[i] - want[i]);
    if (std::isnan(difference)) {
      return std::numeric_limits<double>::infinity();
    }
    largest = std::max(largest, difference);
  }
  return largest;
}

}  // namespace sidelight::test
