// The definition of the op "augment". A picture (bytes, with one or three channels) follows torchvision's
// float transforms. Anything else is a measurement: it keeps its scale, is never clamped and has no colour.
#include "augment.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "base/error.hpp"
#include "graph/augment_draw.hpp"

namespace sidelight::reference {
namespace {

struct Image {
  int64_t height;
  int64_t width;
  int64_t channels;
  std::vector<double> values = std::vector<double>(height * width * channels);

  int64_t pixels() const { return height * width; }
  double* pixel(int64_t index) { return &values[index * channels]; }
  double& at(int64_t y, int64_t x, int64_t channel) { return values[(y * width + x) * channels + channel]; }
};

/// A linear map along one axis, as weights [output][input].
using Filter = std::vector<std::vector<double>>;

Filter normalised(Filter filter) {
  for (std::vector<double>& weights : filter) {
    double total = 0;
    for (const double weight : weights) {
      total += weight;
    }
    for (double& weight : weights) {
      weight /= total;
    }
  }
  return filter;
}

double triangle(double distance) {
  return std::max(0.0, 1 - std::abs(distance));
}

double cubic(double distance) {
  const double a = -0.5;
  const double d = std::abs(distance);
  if (d <= 1) {
    return (a + 2) * d * d * d - (a + 3) * d * d + 1;
  }
  return d < 2 ? a * (d * d * d - 5 * d * d + 8 * d - 4) : 0;
}

Filter resize_filter(int64_t inputs, int64_t outputs, bool bicubic, bool flip) {
  const double scale = static_cast<double>(inputs) / static_cast<double>(outputs);
  Filter filter(outputs, std::vector<double>(inputs));
  for (int64_t output = 0; output < outputs; ++output) {
    const double centre = (static_cast<double>(output) + 0.5) * scale;
    for (int64_t input = 0; input < inputs; ++input) {
      const double distance = (static_cast<double>(input) + 0.5 - centre) / std::max(scale, 1.0);
      filter[output][input] = bicubic ? cubic(distance) : triangle(distance);
    }
  }
  if (flip) {
    std::ranges::reverse(filter);
  }
  return normalised(filter);
}

Filter blur_filter(int64_t size, double sigma) {
  const auto radius = static_cast<int64_t>(std::min(std::ceil(3 * sigma), static_cast<double>(size - 1)));
  Filter filter(size, std::vector<double>(size));
  for (int64_t output = 0; output < size; ++output) {
    for (int64_t offset = -radius; offset <= radius; ++offset) {
      // Reflect at both ends, without repeating the edge.
      int64_t input = std::abs(output + offset);
      if (input >= size) {
        input = 2 * (size - 1) - input;
      }
      filter[output][input] += std::exp(-static_cast<double>(offset * offset) / (2 * sigma * sigma));
    }
  }
  return normalised(filter);
}

Image apply_filters(Image image, const Filter& vertical, const Filter& horizontal) {
  Image halfway{image.height, std::ssize(horizontal), image.channels};
  Image result{std::ssize(vertical), halfway.width, image.channels};
  for (int64_t channel = 0; channel < image.channels; ++channel) {
    for (int64_t x = 0; x < result.width; ++x) {
      for (int64_t y = 0; y < image.height; ++y) {
        for (int64_t input = 0; input < image.width; ++input) {
          halfway.at(y, x, channel) += horizontal[x][input] * image.at(y, input, channel);
        }
      }
      for (int64_t y = 0; y < result.height; ++y) {
        for (int64_t input = 0; input < image.height; ++input) {
          result.at(y, x, channel) += vertical[y][input] * halfway.at(input, x, channel);
        }
      }
    }
  }
  return result;
}

/// Reflects at both ends, as often as it takes, without repeating the edge.
int64_t mirrored(int64_t index, int64_t size) {
  while (size > 1 && (index < 0 || index >= size)) {
    index = index < 0 ? -index : 2 * (size - 1) - index;
  }
  return size > 1 ? index : 0;
}

Image turned(Image image, double cosine, double sine) {
  Image result{image.height, image.width, image.channels};
  const double middle_y = static_cast<double>(image.height - 1) / 2;
  const double middle_x = static_cast<double>(image.width - 1) / 2;
  for (int64_t i = 0; i < image.pixels(); ++i) {
    const int64_t row = i / image.width;
    const double down = static_cast<double>(row) - middle_y;
    const double across = static_cast<double>(i % image.width) - middle_x;
    const double from_y = middle_y + cosine * down - sine * across;
    const double from_x = middle_x + sine * down + cosine * across;
    for (const double y : {std::floor(from_y), std::floor(from_y) + 1}) {
      for (const double x : {std::floor(from_x), std::floor(from_x) + 1}) {
        for (int64_t channel = 0; channel < image.channels; ++channel) {
          result.pixel(i)[channel] += triangle(y - from_y) * triangle(x - from_x) *
                                      image.at(mirrored(std::llround(y), image.height),
                                               mirrored(std::llround(x), image.width), channel);
        }
      }
    }
  }
  return result;
}

void clamp_to_unit(Image& image) {
  for (double& value : image.values) {
    value = std::clamp(value, 0.0, 1.0);
  }
}

double luma(const double* rgb) {
  return 0.2989 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2];
}

double blend(double value, double other, double factor) {
  return factor * value + (1 - factor) * other;
}

void adjust_brightness(Image& image, double factor) {
  for (double& value : image.values) {
    value *= factor;
  }
}

void adjust_contrast(Image& image, double factor, bool is_rgb) {
  std::vector<double> means(image.channels);
  for (int64_t i = 0; i < image.pixels(); ++i) {
    for (int64_t channel = 0; channel < image.channels; ++channel) {
      const double value = is_rgb ? luma(image.pixel(i)) : image.pixel(i)[channel];
      means[channel] += value / static_cast<double>(image.pixels());
    }
  }
  for (int64_t i = 0; i < image.pixels(); ++i) {
    for (int64_t channel = 0; channel < image.channels; ++channel) {
      image.pixel(i)[channel] = blend(image.pixel(i)[channel], means[channel], factor);
    }
  }
}

void adjust_saturation(Image& image, double factor) {
  for (int64_t i = 0; i < image.pixels(); ++i) {
    double* rgb = image.pixel(i);
    const double grey = luma(rgb);
    for (int64_t channel = 0; channel < 3; ++channel) {
      rgb[channel] = blend(rgb[channel], grey, factor);
    }
  }
}

/// Through hexcone HSV and back, with the hue in sixths of a turn.
void shift_hue(double* rgb, double turns) {
  const double high = std::max({rgb[0], rgb[1], rgb[2]});
  const double low = std::min({rgb[0], rgb[1], rgb[2]});
  const double chroma = high - low;
  if (chroma == 0) {
    return;
  }
  double hue = 6 * turns;
  if (high == rgb[0]) {
    hue += (rgb[1] - rgb[2]) / chroma;
  } else if (high == rgb[1]) {
    hue += 2 + (rgb[2] - rgb[0]) / chroma;
  } else {
    hue += 4 + (rgb[0] - rgb[1]) / chroma;
  }
  const double whole = std::floor(hue);
  const double rising = low + chroma * (hue - whole);
  const double falling = high - chroma * (hue - whole);
  const std::array<std::array<double, 3>, 6> sectors{{{high, rising, low},
                                                      {falling, high, low},
                                                      {low, high, rising},
                                                      {low, falling, high},
                                                      {rising, low, high},
                                                      {high, low, falling}}};
  std::ranges::copy(sectors[(static_cast<int64_t>(whole) % 6 + 6) % 6], rgb);
}

using Triple = std::array<double, 3>;

double determinant(const std::array<Triple, 3>& rows) {
  double sum = 0;
  for (size_t i = 0; i < 3; ++i) {
    sum += rows[0][i] *
           (rows[1][(i + 1) % 3] * rows[2][(i + 2) % 3] - rows[1][(i + 2) % 3] * rows[2][(i + 1) % 3]);
  }
  return sum;
}

/// A pixel's optical density is a sum of the colours of haematoxylin, eosin and DAB. Cramer's rule gives the
/// amount of each.
void restain(double* rgb, const AugmentDraw& draw) {
  const std::array<Triple, 3> stains{{{0.65, 0.70, 0.29}, {0.07, 0.99, 0.11}, {0.27, 0.57, 0.78}}};
  const double stray_light = 1.0 / 32;
  Triple density{};
  for (size_t channel = 0; channel < 3; ++channel) {
    density[channel] = -std::log((rgb[channel] + stray_light) / (1 + stray_light));
  }
  Triple changed{};
  for (size_t stain = 0; stain < 3; ++stain) {
    std::array<Triple, 3> replaced = stains;
    replaced[stain] = density;
    const double amount = determinant(replaced) / determinant(stains);
    for (size_t channel = 0; channel < 3; ++channel) {
      changed[channel] +=
          (amount * draw.stain_factors[stain] + draw.stain_shifts[stain]) * stains[stain][channel];
    }
  }
  for (size_t channel = 0; channel < 3; ++channel) {
    rgb[channel] = std::clamp(std::exp(-changed[channel]) * (1 + stray_light) - stray_light, 0.0, 1.0);
  }
}

void apply_jitter_step(Image& image, JitterStep step, const AugmentDraw& draw, bool is_rgb) {
  if (step == JitterStep::brightness) {
    adjust_brightness(image, draw.brightness);
  } else if (step == JitterStep::contrast) {
    adjust_contrast(image, draw.contrast, is_rgb);
  } else if (step == JitterStep::saturation && is_rgb) {
    adjust_saturation(image, draw.saturation);
  } else if (step == JitterStep::hue && is_rgb) {
    for (int64_t i = 0; i < image.pixels(); ++i) {
      shift_hue(image.pixel(i), draw.hue);
    }
  }
}

double read(DType dtype, const void* tensor, int64_t index) {
  return visit_dtype(
      dtype, [&]<typename T>(T) { return static_cast<double>(static_cast<const T*>(tensor)[index]); });
}

Image read_crop(const TensorType& type, const void* images, int64_t index, const AugmentDraw& draw,
                bool is_picture) {
  const auto top = static_cast<int64_t>(draw.top);
  const auto left = static_cast<int64_t>(draw.left);
  const auto height = static_cast<int64_t>(draw.height);
  const auto width = static_cast<int64_t>(draw.width);
  if (top < 0 || left < 0 || height < 1 || width < 1 || top + height > type.shape[1] ||
      left + width > type.shape[2]) {
    throw Error("augment: a {} x {} crop at ({}, {}) is not inside a {} x {} image", height, width, top, left,
                type.shape[1], type.shape[2]);
  }
  const Integers strides = strides_of(type.shape);
  Image crop{height, width, type.shape[3]};
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      const int64_t start = index * strides[0] + (top + y) * strides[1] + (left + x) * strides[2];
      for (int64_t channel = 0; channel < crop.channels; ++channel) {
        crop.at(y, x, channel) = read(type.dtype, images, start + channel) / (is_picture ? 255 : 1);
      }
    }
  }
  return crop;
}

/// Everything but the normalisation.
Image augment_image(const OpCall& call, const Arguments& arguments, int64_t index) {
  const TensorType& source = call.inputs[0];
  const Shape& shape = call.outputs[0].shape;
  const bool is_picture = source.dtype == DType::u8 && (shape[3] == 1 || shape[3] == 3);
  const bool is_rgb = is_picture && shape[3] == 3;
  const bool bicubic = call.text("interpolation") == "bicubic";
  const AugmentDraw& draw = arguments.input<AugmentDraw>(1)[index];

  const Image crop = read_crop(source, arguments.inputs[0], index, draw, is_picture);
  Image image = apply_filters(crop, resize_filter(crop.height, shape[1], bicubic, draw.flip_vertical != 0),
                              resize_filter(crop.width, shape[2], bicubic, draw.flip_horizontal != 0));
  if (is_picture) {
    clamp_to_unit(image);
  }
  if (draw.turns()) {
    image = turned(image, draw.turn_cosine, draw.turn_sine);
  }
  for (const float step : draw.jitter_order) {
    apply_jitter_step(image, static_cast<JitterStep>(static_cast<int>(step)), draw, is_rgb);
    if (is_picture) {
      clamp_to_unit(image);
    }
  }
  if (draw.grayscale != 0 && is_rgb) {
    adjust_saturation(image, 0);
  }
  if (draw.blur_sigma > 0) {
    image = apply_filters(image, blur_filter(image.height, draw.blur_sigma),
                          blur_filter(image.width, draw.blur_sigma));
  }
  for (int64_t i = 0; i < image.pixels() && draw.stain != 0 && is_rgb; ++i) {
    restain(image.pixel(i), draw);
  }
  if (draw.solarize != 0 && is_picture) {
    for (double& value : image.values) {
      value = value >= 0.5 ? 1 - value : value;
    }
  }
  return image;
}

template <typename T>
void augment(const OpCall& call, const Arguments& arguments) {
  const T* mean = arguments.input<T>(2);
  const T* deviation = arguments.input<T>(3);
  T* output = arguments.output<T>(0);
  for (int64_t index = 0; index < call.outputs[0].shape[0]; ++index) {
    Image image = augment_image(call, arguments, index);
    const AugmentDraw& draw = arguments.input<AugmentDraw>(1)[index];
    for (int64_t i = 0; i < image.pixels(); ++i) {
      for (int64_t channel = 0; channel < image.channels; ++channel) {
        const double reach = draw.brightness_reach * deviation[channel];
        const double origin =
            reach > 0 ? mean[channel] - std::clamp<double>(mean[channel], -reach, reach) : 0;
        const double value = image.pixel(i)[channel] - (draw.brightness - 1) * origin;
        *output++ = static_cast<T>(
            draw.drops(channel, image.channels) ? 0 : (value - mean[channel]) / deviation[channel]);
      }
    }
  }
}

}  // namespace

void add_augment_kernel(KernelTable& kernels) {
  kernels["augment"] = [](const OpCall& call) {
    const std::string& interpolation = call.text("interpolation");
    if (interpolation != "bilinear" && interpolation != "bicubic") {
      throw Error("augment: the interpolation must be 'bilinear' or 'bicubic', not '{}'", interpolation);
    }
    const auto run = call.outputs[0].dtype == DType::f64 ? augment<double> : augment<float>;
    return Kernel{.run = [call, run](const Arguments& arguments) { run(call, arguments); }};
  };
}

}  // namespace sidelight::reference
