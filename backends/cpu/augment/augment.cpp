#include "cpu/augment/augment.hpp"

#include <omp.h>

#include <algorithm>

#include "base/error.hpp"
#include "cpu/augment/blur.hpp"
#include "cpu/augment/colour.hpp"
#include "cpu/augment/output.hpp"
#include "cpu/augment/resize.hpp"
#include "cpu/bf16.hpp"

namespace sidelight::cpu {
namespace augment {
namespace {

/// Hands out aligned pieces of a buffer. Without a buffer it only counts their bytes.
class Carver {
 public:
  explicit Carver(std::byte* buffer = nullptr) : buffer_(buffer) {}

  template <typename T = float>
  T* take(int64_t count) {
    void* piece = buffer_ == nullptr ? nullptr : buffer_ + bytes_;
    bytes_ += align_bytes(static_cast<size_t>(count) * sizeof(T));
    return static_cast<T*>(piece);
  }
  size_t bytes() const { return bytes_; }

 private:
  std::byte* buffer_;
  size_t bytes_ = 0;
};

/// All the memory that one thread works in.
struct Scratch {
  Planes image;
  ResizeScratch resize;
  float* unturned;
  BlurScratch blur;
  /// A finished view on its way to bf16.
  float* unrounded;
};

ResizeSettings resize_settings(const OpCall& call) {
  const TensorType& images = call.inputs[0];
  if (images.dtype == DType::f64 || images.dtype == DType::i64 || call.outputs[0].dtype == DType::f64) {
    throw Error("the cpu backend cannot augment {} images into {}", name_of(images.dtype),
                name_of(call.outputs[0].dtype));
  }
  const std::string& interpolation = call.text("interpolation");
  if (interpolation != "bilinear" && interpolation != "bicubic") {
    throw Error("augment: the interpolation must be 'bilinear' or 'bicubic', not '{}'", interpolation);
  }
  const int64_t channels = images.shape[3];
  return {.dtype = images.dtype,
          .source_height = images.shape[1],
          .source_width = images.shape[2],
          .interpolation =
              interpolation == "bicubic" ? common::Interpolation::bicubic : common::Interpolation::bilinear,
          .is_picture = images.dtype == DType::u8 && (channels == 1 || channels == 3)};
}

/// `spare` has room for the image.
void turn(Planes image, const AugmentDraw& draw, float* spare) {
  const Planes upright{spare, image.height, image.width, image.channels};
  std::copy_n(image.data, image.floats(), upright.data);
  for (int64_t y = 0; y < image.height; ++y) {
    for (int64_t x = 0; x < image.width; ++x) {
      const common::TurnedPixel pixel =
          common::turned_pixel(draw.turn_cosine, draw.turn_sine, y, x, image.height, image.width);
      for (int64_t channel = 0; channel < image.channels; ++channel) {
        image.line(y, channel)[x] =
            pixel.blend([&](int64_t row, int64_t column) { return upright.line(row, channel)[column]; });
      }
    }
  }
}

class AugmentKernel {
 public:
  explicit AugmentKernel(const OpCall& call)
      : settings_(resize_settings(call)),
        dtype_(call.outputs[0].dtype),
        batch_(call.outputs[0].shape[0]),
        height_(call.outputs[0].shape[1]),
        width_(call.outputs[0].shape[2]),
        channels_(call.outputs[0].shape[3]),
        threads_(static_cast<int>(std::clamp<int64_t>(batch_, 1, omp_get_max_threads()))) {
    Carver counter;
    carve_scratch(counter);
    thread_bytes_ = counter.bytes();
  }

  size_t workspace_bytes() const { return thread_bytes_ * static_cast<size_t>(threads_); }

  void operator()(const Arguments& arguments) const {
    // Checked first, because no exception may leave a parallel region.
    for (int64_t index = 0; index < batch_; ++index) {
      check_crop(arguments.input<AugmentDraw>(1)[index]);
    }
#pragma omp parallel num_threads(threads_)
    {
      const auto thread = static_cast<size_t>(omp_get_thread_num());
      Carver carver(static_cast<std::byte*>(arguments.workspace) + thread * thread_bytes_);
      const Scratch scratch = carve_scratch(carver);
      // Images differ several times over in what was drawn for them.
#pragma omp for schedule(dynamic) nowait
      for (int64_t index = 0; index < batch_; ++index) {
        augment_image(arguments, index, scratch);
      }
    }
  }

 private:
  Scratch carve_scratch(Carver& carver) const {
    Planes image{nullptr, height_, width_, channels_};
    image.data = carver.take(image.floats());
    // The resize is over before the blur starts, so one buffer holds the image between the passes of each.
    const int64_t source_rows = round_up(settings_.source_height, rows_at_once);
    float* between_passes = carver.take(std::max(source_rows, height_) * image.row_floats());
    return {.image = image,
            .resize = {.source_rows = carver.take(rows_at_once * settings_.source_width * channels_),
                       .column_weights = carver.take(settings_.source_width * image.stride()),
                       .column_taps = carver.take<common::TapRange>(image.stride()),
                       .row_weights = carver.take(settings_.source_height),
                       .resized_rows = between_passes},
            .unturned = between_passes,
            .blur = {.weights = carver.take(std::max(height_, width_)),
                     .padded_line = carver.take(3 * image.stride()),
                     .half_blurred = between_passes},
            .unrounded = between_passes};
  }

  void check_crop(const AugmentDraw& draw) const {
    const auto fits = [](double start, double length, int64_t size) {
      return start >= 0 && length >= 1 && start + length <= static_cast<double>(size);
    };
    if (!fits(draw.top, draw.height, settings_.source_height) ||
        !fits(draw.left, draw.width, settings_.source_width)) {
      throw Error("augment: a {} x {} crop at ({}, {}) is not inside a {} x {} image", draw.height,
                  draw.width, draw.top, draw.left, settings_.source_height, settings_.source_width);
    }
  }

  void augment_image(const Arguments& arguments, int64_t index, const Scratch& scratch) const {
    const int64_t source_start = index * settings_.source_height * settings_.source_width * channels_;
    const std::byte* source =
        arguments.input<std::byte>(0) + static_cast<size_t>(source_start) * size_of(settings_.dtype);
    const AugmentDraw& draw = arguments.input<AugmentDraw>(1)[index];

    resize_crop(settings_, source, draw, scratch.resize, scratch.image);
    if (draw.turns()) {
      turn(scratch.image, draw, scratch.unturned);
    }
    adjust_colour(scratch.image, draw, settings_.is_picture);
    if (draw.blur_sigma > 0) {
      blur(scratch.image, draw.blur_sigma, scratch.blur);
    }
    const int64_t elements = height_ * width_ * channels_;
    const Target view = Target(arguments.outputs[0], dtype_) + index * elements;
    write_output(scratch.image, draw, settings_.is_picture, arguments.input(2), arguments.input(3),
                 view.is_bf16() ? scratch.unrounded : view.as<float>());
    if (view.is_bf16()) {
      convert(scratch.unrounded, elements, view);
    }
  }

  ResizeSettings settings_;
  DType dtype_;
  int64_t batch_;
  int64_t height_;
  int64_t width_;
  int64_t channels_;
  int threads_;
  size_t thread_bytes_ = 0;
};

}  // namespace
}  // namespace augment

void add_augment_kernel(KernelTable& kernels) {
  kernels["augment"] = [](const OpCall& call) {
    const augment::AugmentKernel kernel(call);
    return Kernel{.run = kernel, .workspace_bytes = kernel.workspace_bytes()};
  };
}

}  // namespace sidelight::cpu
