#include "oracle.hpp"

#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <memory>
#include <random>

namespace sidelight::cpu {
namespace {

/// The mean is not zero, as after a ReLU, which is the harder case for rounding. `dtype` holds them exactly.
std::vector<float> random_values(int64_t count, DType dtype, unsigned seed) {
  std::mt19937 generator(seed);
  std::uniform_real_distribution<float> distribution(-0.9F, 1.0F);
  std::vector<float> values(count);
  std::ranges::generate(values, [&] {
    const float value = distribution(generator);
    return dtype == DType::bf16 ? float{BFloat16(value)} : value;
  });
  return values;
}

/// Calls `visit(x, w, y)` with the offsets of the factors and of the sum, for each product of a convolution.
template <typename Visit>
void for_each_product(const ConvShape& shape, Visit visit) {
  const int64_t images = shape.batches * shape.batch;
  const int64_t taps = shape.kernel_height * shape.kernel_width;
  const int64_t group_in = shape.in_channels / shape.groups;
  const int64_t group_out = shape.out_channels / shape.groups;
  const int64_t out_area = shape.out_height() * shape.out_width();
  for (int64_t out_pixel = 0; out_pixel < images * out_area; ++out_pixel) {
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

/// Aligned memory that reads as NaN in either type, followed by a margin that must stay so.
class GuardedBuffer {
 public:
  explicit GuardedBuffer(size_t bytes) : storage_(bytes + size_t{2} * margin, filler), bytes_(bytes) {
    void* start = storage_.data();
    size_t space = storage_.size();
    data_ = static_cast<std::byte*>(std::align(tensor_alignment, bytes, start, space));
  }
  GuardedBuffer(const TensorType& type, const float* values) : GuardedBuffer(type.bytes()) {
    if (type.dtype == DType::bf16) {
      std::transform(values, values + type.elements(), as<BFloat16>(),
                     [](float value) { return BFloat16(value); });
    } else {
      std::copy_n(values, type.elements(), as<float>());
    }
  }

  template <typename T>
  T* as() const {
    return reinterpret_cast<T*>(data_);
  }
  void append_to(std::vector<float>& values, const TensorType& type) const {
    if (type.dtype == DType::bf16) {
      values.insert(values.end(), as<BFloat16>(), as<BFloat16>() + type.elements());
    } else {
      values.insert(values.end(), as<float>(), as<float>() + type.elements());
    }
  }
  bool margin_intact() const { return std::count(data_ + bytes_, data_ + bytes_ + margin, filler) == margin; }

 private:
  static constexpr int margin = 4096;
  static constexpr std::byte filler{0xff};
  std::vector<std::byte> storage_;
  size_t bytes_;
  std::byte* data_;
};

OpCall call_for(const ConvShape& shape, ConvPass pass) {
  const TensorType x{shape.dtype, {shape.batch, shape.height, shape.width, shape.in_channels}};
  const TensorType y{shape.dtype, {shape.batch, shape.out_height(), shape.out_width(), shape.out_channels}};
  const TensorType w{.shape = {shape.out_channels, shape.in_channels / shape.groups, shape.kernel_height,
                               shape.kernel_width}};
  OpCall call{.attributes = {{"stride", shape.stride}, {"padding", shape.padding}, {"groups", shape.groups}}};
  if (pass == ConvPass::grad_weight) {
    call.op = shape.batches > 1 ? "conv2d_grad_weight_sum" : "conv2d_grad_weight";
    for (int64_t batch = 0; batch < shape.batches; ++batch) {
      call.inputs.insert(call.inputs.end(), {y, x});
    }
    call.outputs = {w};
    return call;
  }
  const bool is_forward = pass == ConvPass::forward;
  call.op = std::string(is_forward ? "conv2d" : "conv2d_grad_input") + (shape.batches > 1 ? "_each" : "");
  call.inputs.assign(shape.batches, is_forward ? x : y);
  call.inputs.push_back(w);
  call.outputs.assign(shape.batches, is_forward ? y : x);
  return call;
}

}  // namespace

ConvOracle::ConvOracle(const ConvShape& shape, ConvPass pass)
    : call_(call_for(shape, pass)),
      batches_(shape.batches),
      has_pairs_(pass == ConvPass::grad_weight),
      first_(random_values(batches_ * call_.inputs[0].elements(), shape.dtype, 1)),
      second_(random_values((has_pairs_ ? batches_ : 1) * call_.inputs.back().elements(), shape.dtype, 2)),
      expected_(call_.outputs.size() * call_.outputs[0].elements()) {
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
  std::string text = call_.op + " of " + name_of(call_.inputs[0].dtype) + " " +
                     format_shape(call_.inputs[0].shape) + " and " + format_shape(call_.inputs.back().shape);
  for (const auto& [name, value] : call_.attributes) {
    text += ", " + name + " " + std::to_string(value.as<int64_t>());
  }
  return text;
}

std::vector<float> ConvOracle::run(const Kernel& kernel) const {
  const GuardedBuffer workspace(kernel.workspace_bytes);
  Arguments arguments{.workspace = workspace.as<void>()};
  std::deque<GuardedBuffer> inputs;
  for (int64_t input = 0; input < std::ssize(call_.inputs); ++input) {
    const bool is_second = has_pairs_ ? input % 2 == 1 : input == batches_;
    const int64_t batch = has_pairs_ ? input / 2 : input % batches_;
    const TensorType& type = call_.inputs[input];
    inputs.emplace_back(type, (is_second ? second_ : first_).data() + batch * type.elements());
    arguments.inputs.push_back(inputs.back().as<void>());
  }
  std::deque<GuardedBuffer> outputs;
  for (const TensorType& type : call_.outputs) {
    arguments.outputs.push_back(outputs.emplace_back(type.bytes()).as<void>());
  }
  kernel.run(arguments);

  CHECK(workspace.margin_intact());
  std::vector<float> result;
  for (const GuardedBuffer& output : outputs) {
    CHECK(output.margin_intact());
    output.append_to(result, call_.outputs[0]);
  }
  return result;
}

double ConvOracle::error_of(const std::vector<float>& result) const {
  const double rounding = call_.outputs[0].dtype == DType::bf16 ? 1.0 / 256 : 0;
  double largest_error = 0;
  double largest_value = std::numeric_limits<double>::min();
  for (size_t i = 0; i < expected_.size(); ++i) {
    if (std::isnan(result[i])) {
      return std::numeric_limits<double>::infinity();
    }
    largest_error =
        std::max(largest_error, std::abs(result[i] - expected_[i]) - rounding * std::abs(expected_[i]));
    largest_value = std::max(largest_value, std::abs(expected_[i]));
  }
  return largest_error / largest_value;
}

}  // namespace sidelight::cpu
