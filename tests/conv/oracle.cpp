#include "oracle.hpp"

#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <random>

namespace sidelight::cpu {
namespace {

/// The mean is not zero, as after a ReLU, which is the harder case for rounding.
std::vector<float> random_values(const TensorType& type, unsigned seed) {
  std::mt19937 generator(seed);
  std::uniform_real_distribution<float> distribution(-0.9F, 1.0F);
  std::vector<float> values(type.elements());
  std::ranges::generate(values, [&] { return distribution(generator); });
  return values;
}

/// Calls `visit(x, w, y)` with the offsets of the factors and of the sum, for each product of a convolution.
template <typename Visit>
void for_each_product(const ConvShape& shape, Visit visit) {
  const int64_t taps = shape.kernel_height * shape.kernel_width;
  const int64_t group_in = shape.in_channels / shape.groups;
  const int64_t group_out = shape.out_channels / shape.groups;
  const int64_t out_area = shape.out_height() * shape.out_width();
  for (int64_t out_pixel = 0; out_pixel < shape.batch * out_area; ++out_pixel) {
    const int64_t top = out_pixel % out_area / shape.out_width() * shape.stride - shape.padding;
    const int64_t left = out_pixel % shape.out_width() * shape.stride - shape.padding;
    for (int64_t out = 0; out < shape.out_channels; ++out) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t row = top + tap / shape.kernel_width;
        const int64_t column = left + tap % shape.kernel_width;
        if (row < 0 || row >= shape.height || column < 0 || column >= shape.width) {
          continue;
        }
        const int64_t pixel = (out_pixel / out_area * shape.height + row) * shape.width + column;
        const int64_t first_x = pixel * shape.in_channels + out / group_out * group_in;
        for (int64_t in = 0; in < group_in; ++in) {
          visit(first_x + in, (out * group_in + in) * taps + tap, out_pixel * shape.out_channels + out);
        }
      }
    }
  }
}

/// Aligned floats, all NaN, followed by a margin that must stay so.
class GuardedBuffer {
 public:
  explicit GuardedBuffer(size_t count)
      : storage_(count + 2 * margin, std::numeric_limits<float>::quiet_NaN()), count_(count) {
    void* start = storage_.data();
    size_t space = storage_.size() * sizeof(float);
    data_ = static_cast<float*>(std::align(tensor_alignment, count * sizeof(float), start, space));
  }
  explicit GuardedBuffer(const std::vector<float>& values) : GuardedBuffer(values.size()) {
    std::ranges::copy(values, data_);
  }

  float* data() const { return data_; }
  bool margin_intact() const {
    return std::all_of(data_ + count_, data_ + count_ + margin,
                       [](float value) { return std::isnan(value); });
  }

 private:
  static constexpr size_t margin = 1024;
  std::vector<float> storage_;
  size_t count_;
  float* data_;
};

OpCall call_for(const ConvShape& shape, ConvPass pass) {
  const TensorType x{.shape = {shape.batch, shape.height, shape.width, shape.in_channels}};
  const TensorType y{.shape = {shape.batch, shape.out_height(), shape.out_width(), shape.out_channels}};
  const TensorType w{.shape = {shape.out_channels, shape.in_channels / shape.groups, shape.kernel_height,
                               shape.kernel_width}};
  const Attributes attributes = {
      {"stride", shape.stride}, {"padding", shape.padding}, {"groups", shape.groups}};
  switch (pass) {
    case ConvPass::forward:
      return {"conv2d", attributes, {x, w}, {y}};
    case ConvPass::grad_input:
      return {"conv2d_grad_input", attributes, {y, w}, {x}};
    default:
      return {"conv2d_grad_weight", attributes, {y, x}, {w}};
  }
}

}  // namespace

ConvOracle::ConvOracle(const ConvShape& shape, ConvPass pass)
    : call_(call_for(shape, pass)),
      first_(random_values(call_.inputs[0], 1)),
      second_(random_values(call_.inputs[1], 2)),
      expected_(call_.outputs[0].elements()) {
  for_each_product(shape, [&](int64_t x, int64_t w, int64_t y) {
    switch (pass) {
      case ConvPass::forward:
        expected_[y] += double{first_[x]} * second_[w];
        break;
      case ConvPass::grad_input:
        expected_[x] += double{first_[y]} * second_[w];
        break;
      default:
        expected_[w] += double{first_[y]} * second_[x];
    }
  });
}

std::string ConvOracle::description() const {
  std::string text =
      call_.op + " of " + format_shape(call_.inputs[0].shape) + " and " + format_shape(call_.inputs[1].shape);
  for (const auto& [name, value] : call_.attributes) {
    text += ", " + name + " " + std::to_string(value.as<int64_t>());
  }
  return text;
}

std::vector<float> ConvOracle::run(const Kernel& kernel) const {
  const GuardedBuffer first(first_);
  const GuardedBuffer second(second_);
  const GuardedBuffer result(expected_.size());
  const GuardedBuffer workspace((kernel.workspace_bytes + sizeof(float) - 1) / sizeof(float));
  kernel.run({{first.data(), second.data()}, {result.data()}, workspace.data()});
  CHECK(result.margin_intact());
  CHECK(workspace.margin_intact());
  return {result.data(), result.data() + expected_.size()};
}

double ConvOracle::error_of(const std::vector<float>& result) const {
  double largest_error = 0;
  double largest_value = std::numeric_limits<double>::min();
  for (size_t i = 0; i < expected_.size(); ++i) {
    if (std::isnan(result[i])) {
      return std::numeric_limits<double>::infinity();
    }
    largest_error = std::max(largest_error, std::abs(result[i] - expected_[i]));
    largest_value = std::max(largest_value, std::abs(expected_[i]));
  }
  return largest_error / largest_value;
}

}  // namespace sidelight::cpu
