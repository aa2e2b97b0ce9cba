#include "cpu/augment/blur.hpp"

#include <algorithm>

#include "common/augment_filters.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE __BASE_FILE__
#include <hwy/foreach_target.h>

#include "cpu/augment/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::augment::HWY_NAMESPACE {
namespace {

/// The kernel is symmetric, so only the offsets from 0 to the radius are written.
void write_weights(float sigma, int64_t radius, float* weights) {
  float total = 0;
  for (int64_t offset = 0; offset <= radius; ++offset) {
    weights[offset] = common::blur_weight(sigma, offset);
    total += offset == 0 ? weights[offset] : 2 * weights[offset];
  }
  for (int64_t offset = 0; offset <= radius; ++offset) {
    weights[offset] /= total;
  }
}

/// Writes `count` floats: the weighted sum of the runs that start at `run_at(offset)`, for each offset
/// from -radius to radius.
template <typename RunAt>
void sum_runs(RunAt run_at, const float* weights, int64_t radius, int64_t count, float* result) {
  const float* centre = run_at(0);
  const auto centre_weight = hn::Set(floats, weights[0]);
  for (int64_t i = 0; i < count; i += lanes) {
    hn::Store(hn::Mul(hn::LoadU(floats, centre + i), centre_weight), floats, result + i);
  }
  for (int64_t offset = 1; offset <= radius; ++offset) {
    const float* before = run_at(-offset);
    const float* after = run_at(offset);
    const auto weight = hn::Set(floats, weights[offset]);
    for (int64_t i = 0; i < count; i += lanes) {
      const auto pair = hn::Add(hn::LoadU(floats, before + i), hn::LoadU(floats, after + i));
      hn::Store(hn::MulAdd(pair, weight, hn::Load(floats, result + i)), floats, result + i);
    }
  }
}

void blur_down_columns(Planes source, float sigma, float* weights, Planes result) {
  const int64_t radius = common::blur_radius(sigma, source.height);
  write_weights(sigma, radius, weights);
  for (int64_t y = 0; y < source.height; ++y) {
    const auto row_at = [&](int64_t offset) {
      return source.row(common::reflect(y + offset, source.height));
    };
    sum_runs(row_at, weights, radius, source.row_floats(), result.row(y));
  }
}

void blur_along_rows(Planes source, float sigma, const BlurScratch& scratch, Planes result) {
  const int64_t width = source.width;
  const int64_t stride = source.stride();
  const int64_t radius = common::blur_radius(sigma, width);
  write_weights(sigma, radius, scratch.weights);

  float* padded = scratch.padded_line + stride;
  // The last vector reads past the reflection, into lanes that must not hold leftover bits.
  std::fill_n(padded + stride, radius, 0.0F);
  for (int64_t y = 0; y < source.height; ++y) {
    for (int64_t channel = 0; channel < source.channels; ++channel) {
      const float* line = source.line(y, channel);
      std::copy_n(line, stride, padded);
      for (int64_t offset = 1; offset <= radius; ++offset) {
        padded[-offset] = line[offset];
        padded[width - 1 + offset] = line[width - 1 - offset];
      }
      const auto shifted_by = [padded](int64_t offset) { return padded + offset; };
      sum_runs(shifted_by, scratch.weights, radius, stride, result.line(y, channel));
    }
  }
}

void blur(Planes image, float sigma, const BlurScratch& scratch) {
  const Planes half_blurred{scratch.half_blurred, image.height, image.width, image.channels};
  blur_down_columns(image, sigma, scratch.weights, half_blurred);
  blur_along_rows(half_blurred, sigma, scratch, image);
}

}  // namespace
}  // namespace sidelight::cpu::augment::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sidelight::cpu::augment {

HWY_EXPORT(blur);

void blur(Planes image, float sigma, const BlurScratch& scratch) {
  HWY_DYNAMIC_DISPATCH(blur)(image, sigma, scratch);
}

}  // namespace sidelight::cpu::augment
#endif
