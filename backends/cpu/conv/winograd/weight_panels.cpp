#include "cpu/conv/winograd/weight_panels.hpp"

#include <array>
#include <utility>

#include "cpu/conv/winograd/layout.hpp"
#include "cpu/product/panel.hpp"

namespace sidelight::cpu::winograd {
namespace {

constexpr int64_t taps = 9;

/// The kernels from one source channel to one panel, as a 3x3 window of a channels-last map.
struct KernelWindow {
  std::array<std::array<float, PanelMultiplier::max_panel_width>, taps> values;
  std::array<void*, taps> pixels;

  KernelWindow() {
    std::ranges::transform(values, pixels.begin(), [](auto& tap) { return tap.data(); });
  }
};

}  // namespace

WeightPanels::WeightPanels(const ConvShape& shape, ConvPass pass, const Transforms& transforms,
                           int64_t panel_width)
    : transform_(transforms.weights),
      points_(transforms.points),
      panel_width_(panel_width),
      source_{shape.in_channels, taps},
      result_{shape.out_channels, shape.in_channels * taps} {
  if (pass == ConvPass::grad_input) {
    std::swap(source_, result_);
  }
  panels_ = divide_up(result_.count, panel_width);
  point_stride_ = padded_stride(panels_ * source_.count * panel_width);
}

void WeightPanels::to_points(const float* weights, float* points) const {
#pragma omp parallel for collapse(2) schedule(static)
  for (int64_t panel = 0; panel < panels_; ++panel) {
    for (int64_t source = 0; source < source_.count; ++source) {
      const float* kernels = weights + source * source_.stride + first_channel(panel) * result_.stride;
      KernelWindow window;
      for (int64_t channel = 0; channel < channels_in(panel); ++channel) {
        for (int64_t tap = 0; tap < taps; ++tap) {
          window.values[tap][channel] = kernels[channel * result_.stride + tap];
        }
      }
      transform_.to_points(window.pixels.data(), points + offset(0, panel, source), point_stride_,
                           channels_in(panel));
    }
  }
}

void WeightPanels::from_points(const float* points, int64_t copies, float* weights) const {
#pragma omp parallel for collapse(2) schedule(static)
  for (int64_t panel = 0; panel < panels_; ++panel) {
    for (int64_t source = 0; source < source_.count; ++source) {
      float* kernels = weights + source * source_.stride + first_channel(panel) * result_.stride;
      KernelWindow window;
      for (int64_t copy = 0; copy < copies; ++copy) {
        transform_.from_points(points + copy * floats() + offset(0, panel, source), point_stride_,
                               window.pixels.data(), channels_in(panel));
        for (int64_t channel = 0; channel < channels_in(panel); ++channel) {
          float* kernel = kernels + channel * result_.stride;
          for (int64_t tap = 0; tap < taps; ++tap) {
            kernel[tap] = copy == 0 ? window.values[tap][channel] : kernel[tap] + window.values[tap][channel];
          }
        }
      }
    }
  }
}

}  // namespace sidelight::cpu::winograd
