#pragma once

#include <algorithm>

#include "cpu/conv/winograd/transforms.hpp"

namespace sidelight::cpu::winograd {

/// The layout of transformed weights: [point, panel of result channels, source channel, channel in the
/// panel]. The input gradient's source channels are the convolution's output channels.
class WeightPanels {
 public:
  WeightPanels(const ConvShape& shape, ConvPass pass, const Transforms& transforms, int64_t panel_width);

  int64_t floats() const { return points_ * point_stride_; }
  int64_t panels() const { return panels_; }
  int64_t first_channel(int64_t panel) const { return panel * panel_width_; }
  int64_t channels_in(int64_t panel) const {
    return std::min(panel_width_, result_.count - first_channel(panel));
  }
  int64_t offset(int64_t point, int64_t panel, int64_t source_channel = 0) const {
    return point * point_stride_ + (panel * source_.count + source_channel) * panel_width_;
  }

  void to_points(const float* weights, float* points) const;
  /// The transpose of `to_points`, added up in order over `copies` arrays that follow each other.
  void from_points(const float* points, int64_t copies, float* weights) const;

 private:
  /// An axis of the plain weights.
  struct Channels {
    int64_t count;
    int64_t stride;
  };

  Transform transform_;
  int64_t points_;
  int64_t panel_width_;
  Channels source_;
  Channels result_;
  int64_t panels_;
  int64_t point_stride_;
};

}  // namespace sidelight::cpu::winograd
