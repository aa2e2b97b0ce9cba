#include <cmath>

#include "cpu/kernels.hpp"
#include "cpu/split.hpp"

namespace sidelight::cpu {
namespace {

class MaxPool {
 public:
  MaxPool(const OpCall& call, Shape input, Shape output)
      : input_(std::move(input)),
        output_(std::move(output)),
        channels_(input_[3]),
        kernel_(call.integer("kernel")),
        stride_(call.integer("stride")),
        padding_(call.integer("padding")),
        images_(input_[0], input_[1] * input_[2] * channels_) {}

  size_t workspace_bytes() const { return images_.parts() * part_bytes(); }

  void forward(const Arguments& arguments) const {
    images_.run([&](Part part) {
      for_each_window(part, arguments.input(0), arguments.workspace,
                      [&](int64_t /*image*/, int64_t output, const float* maxima, const int32_t* /*pixels*/) {
                        std::copy_n(maxima, channels_, arguments.output(0) + output);
                      });
    });
  }

  void backward(const Arguments& arguments) const {
    const int64_t image_elements = input_[1] * input_[2] * channels_;
    const float* gradient = arguments.input(0);
    float* result = arguments.output(0);
    images_.run([&](Part part) {
      std::fill(result + part.begin * image_elements, result + part.end * image_elements, 0.0F);
      for_each_window(part, arguments.input(1), arguments.workspace,
                      [&](int64_t image, int64_t output, const float* /*maxima*/, const int32_t* pixels) {
                        float* target = result + image * image_elements;
                        for (int64_t channel = 0; channel < channels_; ++channel) {
                          target[pixels[channel] * channels_ + channel] += gradient[output + channel];
                        }
                      });
    });
  }

 private:
  size_t part_bytes() const { return align_bytes(channels_ * (sizeof(float) + sizeof(int32_t))); }

  /// Visits each window with its image, its offset in the output, and each channel's maximum and the pixel
  /// at which that first occurs.
  template <typename Visit>
  void for_each_window(Part part, const float* x, void* workspace, const Visit& visit) const {
    auto* maxima = reinterpret_cast<float*>(static_cast<std::byte*>(workspace) + part.index * part_bytes());
    auto* pixels = reinterpret_cast<int32_t*>(maxima + channels_);
    const int64_t windows = output_[1] * output_[2];
    for (int64_t image = part.begin; image < part.end; ++image) {
      for (int64_t window = 0; window < windows; ++window) {
        find_maxima(x + image * input_[1] * input_[2] * channels_, window / output_[2] * stride_ - padding_,
                    window % output_[2] * stride_ - padding_, maxima, pixels);
        visit(image, (image * windows + window) * channels_, maxima, pixels);
      }
    }
  }

  void find_maxima(const float* image, int64_t top, int64_t left, float* maxima, int32_t* pixels) const {
    const int64_t first_row = std::max<int64_t>(top, 0);
    const int64_t first_column = std::max<int64_t>(left, 0);
    const int64_t channels = channels_;
    std::fill_n(maxima, channels, -HUGE_VALF);
    std::fill_n(pixels, channels, static_cast<int32_t>(first_row * input_[2] + first_column));

    for (int64_t row = first_row; row < std::min(top + kernel_, input_[1]); ++row) {
      for (int64_t column = first_column; column < std::min(left + kernel_, input_[2]); ++column) {
        const auto pixel = static_cast<int32_t>(row * input_[2] + column);
        const float* values = image + pixel * channels;
#pragma omp simd
        for (int64_t channel = 0; channel < channels; ++channel) {
          const float value = values[channel];
          const float best = maxima[channel];
          const int32_t best_pixel = pixels[channel];
          const bool wins = value > best || std::isnan(value);
          maxima[channel] = wins ? value : best;
          pixels[channel] = wins ? pixel : best_pixel;
        }
      }
    }
  }

  Shape input_;
  Shape output_;
  int64_t channels_;
  int64_t kernel_;
  int64_t stride_;
  int64_t padding_;
  Split images_;
};

}  // namespace

void add_pooling_kernels(KernelTable& kernels) {
  kernels["max_pool2d"] = [](const OpCall& call) {
    const MaxPool pool(call, call.inputs[0].shape, call.outputs[0].shape);
    return Kernel{[pool](const Arguments& arguments) { pool.forward(arguments); }, pool.workspace_bytes()};
  };
  kernels["max_pool2d_grad"] = [](const OpCall& call) {
    const MaxPool pool(call, call.inputs[1].shape, call.inputs[0].shape);
    return Kernel{[pool](const Arguments& arguments) { pool.backward(arguments); }, pool.workspace_bytes()};
  };
}

}  // namespace sidelight::cpu
