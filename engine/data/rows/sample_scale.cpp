#include "data/rows/sample_scale.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.hpp"
#include "formats/sample_bytes.hpp"

namespace sidelight {
namespace {

constexpr int white_16 = 65535;
/// What 14 bits hold. Among pictures, anything up to this looks black.
constexpr int dim_16 = 16383;

std::span<const uint16_t> deep_samples(const Bitmap& image) {
  return samples_in<const uint16_t>(std::span(image.pixels));
}

/// Whether the values could be those of so many bits, shifted or multiplied to fill all 16.
bool is_scaled_up(const Bitmap& image, int bits) {
  const double step = static_cast<double>(white_16) / ((1 << bits) - 1);
  const auto is_shifted = [&](int value) { return value % (1 << (16 - bits)) == 0; };
  const auto is_multiplied = [&](int value) { return std::abs(value - std::round(value / step) * step) < 1; };
  return std::ranges::all_of(deep_samples(image), is_shifted) ||
         std::ranges::all_of(deep_samples(image), is_multiplied);
}

Bitmap scaled(const Bitmap& image, double factor, DType samples) {
  Bitmap result = blank_bitmap({image.shape.height, image.shape.width, image.shape.channels, samples});
  visit_samples(image.shape.samples, [&]<typename Sample>(Sample) {
    for (size_t at = 0; at < image.shape.values(); ++at) {
      const double value = std::round(load_sample<Sample>(image.pixels.data(), at) * factor);
      if (samples == DType::u8) {
        result.pixels[at] = static_cast<uint8_t>(std::clamp(value, 0.0, 255.0));
      } else {
        store_sample(static_cast<uint16_t>(value), result.pixels.data(), at);
      }
    }
  });
  return result;
}

}  // namespace

void SampleScale::Range::add(const Bitmap& image) {
  for (const float value : samples_in<const float>(std::span(image.pixels))) {
    low = std::min<double>(low, value);
    high = std::max<double>(high, value);
    is_whole &= value == std::floor(value);
  }
}

const SampleScale::Kinds& SampleScale::kinds() const {
  std::call_once(kinds_once_, [&] {
    for (const RowFiles::Header& header : files_.sample_headers(64)) {
      kinds_.has_pictures |= header.shape.is_picture();
      kinds_.has_deep_files |= header.shape.samples != DType::u8;
    }
  });
  return kinds_;
}

const SampleScale::Range& SampleScale::float_range() const {
  std::call_once(floats_once_, [&] {
    for (const RowFiles::Header& header : files_.sample_headers(16)) {
      try {
        if (header.shape.samples == DType::f32) {
          floats_.add(read_(header.row));
        }
      } catch (const InputError&) {
        // Whoever reads the image reports it.
        continue;
      }
    }
  });
  return floats_;
}

bool SampleScale::has_bright_parts(const ImageFile& file, int64_t row) const {
  if (!files_.query(row).region) {
    return false;
  }
  const std::scoped_lock held(lock_);
  const fs::path path = files_.path(row);
  if (!bright_files_.contains(path)) {
    constexpr int64_t side = 2048;
    const Region whole = whole_region(file.shape());
    const Region middle = overlap(whole, {(whole.height - side) / 2, (whole.width - side) / 2, side, side});
    const bool is_bright =
        std::ranges::max(deep_samples(file.read({files_.query(row).item, middle}))) > dim_16;
    bright_files_.emplace(path, is_bright);
  }
  return bright_files_.at(path);
}

double SampleScale::checked(double white, const Bitmap& image, int64_t row) const {
  size_t above = 0;
  visit_samples(image.shape.samples, [&]<typename Sample>(Sample) {
    above = std::ranges::count_if(samples_in<const Sample>(std::span(image.pixels)),
                                  [&](double value) { return value > 2 * white; });
  });
  if (2 * above > image.shape.values()) {
    throw InputError(
        "{} has mostly values far above {:g}, which the manifest gives as white; give {}.white the value "
        "that is white in it, or convert the files to one depth",
        files_.path(row).string(), white, rules_.table);
  }
  return white;
}

double SampleScale::white_of_16_bits(const Bitmap& image, const ImageFile& file, int64_t row) const {
  if (rules_.white || rules_.main_white > 255) {
    return checked(rules_.white.value_or(rules_.main_white.value_or(0)), image, row);
  }
  const uint16_t highest = std::ranges::max(deep_samples(image));
  if (const SampleFacts facts = file.facts(); facts.bits > 0) {
    const int top = (1 << facts.bits) - 1;
    return highest > top || (facts.may_be_scaled_up && is_scaled_up(image, facts.bits)) ? white_16 : top;
  }
  if (highest <= dim_16 && rules_.follows_tags && !rules_.mixes_depths && !is_scaled_up(image, 8) &&
      kinds().has_pictures && !has_bright_parts(file, row)) {
    const int bits = std::max(8, (static_cast<int>(std::bit_width(highest)) + 1) / 2 * 2);
    throw InputError(
        "{0} is a 16-bit file among 8-bit ones, and does not say how many bits it uses. Its values end at "
        "{1}, so it "
        "would be nearly black; if it has {2} bits, set {3}.white = {4}, or 65535 if it has 16",
        files_.path(row).string(), highest, bits, rules_.table, (1 << bits) - 1);
  }
  return white_16;
}

double SampleScale::white_of_floats(const Bitmap& image, int64_t row) const {
  if (rules_.white) {
    return checked(*rules_.white, image, row);
  }
  // Resizing and sharpening leave values a little beyond black and white.
  constexpr double overshoot = 0.1;
  const Range& usual = float_range();
  if (rules_.main_white && usual.high > *rules_.main_white / 64) {
    return checked(*rules_.main_white, image, row);
  }
  Range range = usual;
  range.add(image);
  if (range.low >= -overshoot && range.high <= 1 + overshoot) {
    return 1;
  }
  // If the sample ended at 1, other images have been read on that scale.
  if (range.is_whole && range.low >= 0 && range.high <= 255 && usual.high != 1) {
    return 255;
  }
  const std::string fault =
      fmt::format("{} is to be read as an 8-bit picture, but its set has values from {:g} to {:g}",
                  files_.path(row).string(), range.low, range.high);
  if (range.low < -overshoot * range.high) {
    throw InputError("{}; save them from 0 for black to 1 for white, without any normalisation", fault);
  }
  throw InputError(
      "{}; say which value is white, as with {}.white = {:g}", fault, rules_.table,
      range.high <= 255 * (1 + overshoot) ? 255 : std::exp2(std::ceil(std::log2(range.high + 1))) - 1);
}

Bitmap SampleScale::fit(Bitmap image, const ImageFile& file, int64_t row) const {
  const ImageShape wanted = rules_.wanted.value_or(image.shape);
  const DType stored = image.shape.samples;
  if (wanted.is_picture() && stored != DType::u8) {
    const double white =
        stored == DType::u16 ? white_of_16_bits(image, file, row) : white_of_floats(image, row);
    return stored == DType::u16 && white == white_16 ? std::move(image)
                                                     : scaled(image, 255 / white, DType::u8);
  }
  if (stored == DType::f32 && wanted.samples == DType::u16) {
    Range range;
    range.add(image);
    if (!range.is_whole || range.low < 0 || range.high > white_16) {
      throw InputError(
          "{} has values from {:g} to {:g} that u16 cannot hold, and the run's images are 16-bit; convert it "
          "to uint16 on "
          "their scale, or read it in a new run whose main set has \"f32\" as its `samples`",
          files_.path(row).string(), range.low, range.high);
    }
    return scaled(image, 1, DType::u16);
  }
  if (!wanted.is_picture() && file.shape().is_picture() && rules_.follows_tags && !rules_.mixes_depths &&
      kinds().has_deep_files) {
    throw InputError(
        "{} is an 8-bit picture among files of more bits, which are read as measurements on their own scale; "
        "convert "
        "the files to one depth, or set {}.mixed_depths = true to read them like that",
        files_.path(row).string(), rules_.table);
  }
  return image;
}

}  // namespace sidelight
