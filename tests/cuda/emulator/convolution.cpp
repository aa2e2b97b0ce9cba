#include "convolution.hpp"

#include <algorithm>

#include "threads.hpp"

namespace sidelight::emulator {
namespace {

Strided channels_last(const Strided& tensor) {
  return tensor.permuted({0, 2, 3, 1});
}

/// Calls `visit` with the offsets in channels-last x, w and y of each tap of each output of one image.
template <typename Visitor>
void for_each_tap(const Convolution& conv, int64_t image, const Visitor& visit) {
  const auto [images, channels, height, width] = conv.x.sizes;
  const auto [filters, group_channels, taps_down, taps_across] = conv.w.sizes;
  const int64_t group_filters = filters / (channels / group_channels);
  const int64_t positions = conv.y.sizes[2] * conv.y.sizes[3];
  for (int64_t position = 0; position < positions; ++position) {
    const int64_t top = position / conv.y.sizes[3] * conv.stride[0] - conv.padding[0];
    const int64_t left = position % conv.y.sizes[3] * conv.stride[1] - conv.padding[1];
    for (int64_t tap = 0; tap < taps_down * taps_across; ++tap) {
      const int64_t row = top + tap / taps_across * conv.dilation[0];
      const int64_t column = left + tap % taps_across * conv.dilation[1];
      if (row < 0 || row >= height || column < 0 || column >= width) {
        continue;
      }
      for (int64_t filter = 0; filter < filters; ++filter) {
        visit(((image * height + row) * width + column) * channels + filter / group_filters * group_channels,
              (filter * taps_down * taps_across + tap) * group_channels,
              (image * positions + position) * filters + filter);
      }
    }
  }
}

}  // namespace

bool Convolution::has_consistent_sizes() const {
  for (int axis = 0; axis < 2; ++axis) {
    const int64_t slack =
        x.sizes[2 + axis] + 2 * padding[axis] - ((w.sizes[2 + axis] - 1) * dilation[axis] + 1);
    if (stride[axis] < 1 || slack < 0 || y.sizes[2 + axis] != slack / stride[axis] + 1) {
      return false;
    }
  }
  return y.sizes[0] == x.sizes[0] && y.sizes[1] == w.sizes[0] && x.sizes[1] % w.sizes[1] == 0 &&
         w.sizes[0] % (x.sizes[1] / w.sizes[1]) == 0;
}

void Convolution::run() const {
  const auto load = [&](const Strided& tensor, Pass writer) {
    std::vector<float> values =
        pass == writer ? std::vector<float>(tensor.count()) : channels_last(tensor).read();
    if (uses_tf32) {
      std::ranges::transform(values, values.begin(), rounded_to_tf32);
    }
    return values;
  };
  std::vector<float> xs = load(x, Pass::dgrad);
  std::vector<float> ws = load(w, Pass::wgrad);
  std::vector<float> ys = load(y, Pass::fprop);
  const int64_t depth = w.sizes[1];
  const bool descends = sums_in_any_order && should_descend();
  for (int64_t image = 0; image < x.sizes[0]; ++image) {
    for_each_tap(*this, descends ? x.sizes[0] - 1 - image : image,
                 [&](int64_t at_x, int64_t at_w, int64_t at_y) {
                   if (pass == Pass::fprop) {
                     ys[at_y] += dot(&xs[at_x], &ws[at_w], depth);
                   } else if (pass == Pass::dgrad) {
                     add_scaled(&xs[at_x], ys[at_y], &ws[at_w], depth);
                   } else {
                     add_scaled(&ws[at_w], ys[at_y], &xs[at_x], depth);
                   }
                 });
  }
  if (pass == Pass::fprop) {
    channels_last(y).write(ys);
  } else if (pass == Pass::dgrad) {
    channels_last(x).write(xs);
  } else {
    channels_last(w).write(ws);
  }
}

}  // namespace sidelight::emulator
