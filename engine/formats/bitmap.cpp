#include "formats/bitmap.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "formats/resize.hpp"
#include "formats/sample_bytes.hpp"

namespace sidelight {
namespace {

// ITU-R 601 luma in 16-bit fixed point, which gives the same bytes as Pillow's convert("L").
Bitmap to_grey(const Bitmap& colour) {
  Bitmap grey = blank_bitmap({colour.shape.height, colour.shape.width, 1});
  for (size_t i = 0; i < grey.pixels.size(); ++i) {
    const uint8_t* rgb = &colour.pixels[3 * i];
    grey.pixels[i] = static_cast<uint8_t>((19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 0x8000) >> 16);
  }
  return grey;
}

Bitmap to_8_bits(const Bitmap& deep) {
  Bitmap image = blank_bitmap({deep.shape.height, deep.shape.width, deep.shape.channels});
  for (size_t i = 0; i < image.pixels.size(); ++i) {
    image.pixels[i] = static_cast<uint8_t>((load_sample<uint16_t>(deep.pixels.data(), i) + 128) / 257);
  }
  return image;
}

void resize_into(const Bitmap& image, ImageShape wanted, std::span<uint8_t> pixels) {
  if (image.shape == wanted) {
    std::ranges::copy(image.pixels, pixels.begin());
  } else {
    // At the same size the only weight is 1, so samples widen exactly.
    Resizer(image.shape, wanted.height, wanted.width).write(image.pixels, wanted.samples, pixels);
  }
}

void convert_picture(const Bitmap& image, ImageShape wanted, std::span<uint8_t> pixels) {
  if (image.shape.channels == wanted.channels) {
    resize_into(image, wanted, pixels);
  } else if (wanted.channels == 1) {
    resize_into(to_grey(image), wanted, pixels);
  } else {
    const ImageShape grey_shape{wanted.height, wanted.width, 1};
    std::vector<uint8_t> grey(grey_shape.bytes());
    resize_into(image, grey_shape, grey);
    for (size_t i = 0; i < grey.size(); ++i) {
      std::fill_n(&pixels[3 * i], 3, grey[i]);
    }
  }
}

bool can_convert(ImageShape from, ImageShape wanted) {
  if (wanted.is_picture()) {
    return from.samples != DType::f32 && (from.channels == 1 || from.channels == 3);
  }
  return from.channels == wanted.channels && size_of(from.samples) <= size_of(wanted.samples);
}

void stretch(const Bitmap& image, ImageShape wanted, std::span<uint8_t> pixels) {
  if (!wanted.is_picture()) {
    resize_into(image, wanted, pixels);
  } else if (image.shape.samples == DType::u16) {
    convert_picture(to_8_bits(image), wanted, pixels);
  } else {
    convert_picture(image, wanted, pixels);
  }
}

/// `length` times `wanted` over `own`, as the nearest whole length.
int64_t in_proportion(int64_t length, int64_t wanted, int64_t own) {
  return std::max<int64_t>((2 * length * wanted + own) / (2 * own), 1);
}

Region centred_in(ImageShape whole, int64_t height, int64_t width) {
  return {(whole.height - height) / 2, (whole.width - width) / 2, height, width};
}

void fill_with_means(const Bitmap& image, std::span<uint8_t> pixels) {
  const size_t channels = image.shape.channels;
  visit_samples(image.shape.samples, [&]<typename Sample>(Sample) {
    std::vector<double> means(channels);
    for (size_t at = 0; at < image.shape.values(); ++at) {
      means[at % channels] += load_sample<Sample>(image.pixels.data(), at);
    }
    for (double& mean : means) {
      mean /= static_cast<double>(image.shape.height * image.shape.width);
    }
    for (size_t at = 0; at < pixels.size() / sizeof(Sample); ++at) {
      store_sample(static_cast<Sample>(means[at % channels]), pixels.data(), at);
    }
  });
}

/// It shrinks first, because a long thin file would be enormous once padded.
void shrink_and_pad(const Bitmap& image, ImageShape wanted, std::span<uint8_t> pixels) {
  const Region place = frame_of(wanted, image.shape, Framing::crop);
  Bitmap inner = blank_bitmap({place.height, place.width, wanted.channels, wanted.samples});
  stretch(image, inner.shape, inner.pixels);
  if (wanted.is_picture()) {
    std::ranges::fill(pixels, 0);
  } else {
    fill_with_means(inner, pixels);
  }
  const size_t pixel_bytes = wanted.channels * size_of(wanted.samples);
  for (int64_t y = 0; y < place.height; ++y) {
    std::copy_n(&inner.pixels[y * place.width * pixel_bytes], place.width * pixel_bytes,
                &pixels[((place.top + y) * wanted.width + place.left) * pixel_bytes]);
  }
}

}  // namespace

void check_claimed_size(const fs::path& file, ImageShape claimed) {
  if (claimed.channels > most_image_channels) {
    throw InputError("{} claims to have {} channels, and the limit is {}", file.string(), claimed.channels,
                     most_image_channels);
  }
  // As a double, which cannot overflow.
  const double pixels = static_cast<double>(claimed.height) * static_cast<double>(claimed.width);
  if (pixels > most_image_pixels || claimed.bytes() > most_image_bytes) {
    throw InputError(
        "{} would give an image {} pixels wide and {} high, with {} channels of {}, and the limits are {} "
        "million pixels and {} MiB; shrink it or cut it into tiles, or remove it if it is damaged",
        file.string(), claimed.width, claimed.height, claimed.channels, name_of(claimed.samples),
        most_image_pixels / 1'000'000, most_image_bytes >> 20);
  }
}

Bitmap blank_bitmap(ImageShape shape) {
  return {shape, std::vector<uint8_t>(shape.bytes())};
}

Region overlap(Region first, Region second) {
  const int64_t top = std::max(first.top, second.top);
  const int64_t left = std::max(first.left, second.left);
  const int64_t bottom = std::min(first.top + first.height, second.top + second.height);
  const int64_t right = std::min(first.left + first.width, second.left + second.width);
  return top < bottom && left < right ? Region{top, left, bottom - top, right - left} : Region{};
}

Bitmap crop(Bitmap image, Region region) {
  const ImageShape from = image.shape;
  if (region == whole_region(from)) {
    return image;
  }
  Bitmap part = blank_bitmap({region.height, region.width, from.channels, from.samples});
  const Region inside = overlap(region, whole_region(from));
  const size_t pixel_bytes = from.channels * size_of(from.samples);
  for (int64_t y = inside.top; y < inside.top + inside.height; ++y) {
    std::copy_n(&image.pixels[(y * from.width + inside.left) * pixel_bytes], inside.width * pixel_bytes,
                &part.pixels[((y - region.top) * region.width + inside.left - region.left) * pixel_bytes]);
  }
  return part;
}

Bitmap threshold(const Bitmap& image, int64_t level) {
  Bitmap mask = blank_bitmap({image.shape.height, image.shape.width, 1});
  const size_t channels = image.shape.channels;
  visit_samples(image.shape.samples, [&]<typename Sample>(Sample) {
    for (size_t place = 0; place < mask.pixels.size(); ++place) {
      for (size_t channel = 0; channel < channels; ++channel) {
        const double value = load_sample<Sample>(image.pixels.data(), place * channels + channel);
        mask.pixels[place] |= value > static_cast<double>(level) ? 255 : 0;
      }
    }
  });
  return mask;
}

Bitmap pick_channels(const Bitmap& image, std::span<const int64_t> channels) {
  const ImageShape from = image.shape;
  for (const int64_t channel : channels) {
    if (channel < 0 || channel >= from.channels) {
      throw InputError("the image has {} channels, counted from 0, so there is no channel {}", from.channels,
                       channel);
    }
  }
  Bitmap picked = blank_bitmap({from.height, from.width, std::ssize(channels), from.samples});
  visit_samples(from.samples, [&]<typename Sample>(Sample) {
    size_t next = 0;
    for (int64_t place = 0; place < from.height * from.width; ++place) {
      for (const int64_t channel : channels) {
        const auto value = load_sample<Sample>(image.pixels.data(), place * from.channels + channel);
        store_sample(value, picked.pixels.data(), next++);
      }
    }
  });
  return picked;
}

Region frame_of(ImageShape image, ImageShape wanted, Framing framing) {
  if (framing == Framing::stretch) {
    return whole_region(image);
  }
  const bool is_wider = image.width * wanted.height > wanted.width * image.height;
  return is_wider == (framing == Framing::crop)
             ? centred_in(image, image.height, in_proportion(image.height, wanted.width, wanted.height))
             : centred_in(image, in_proportion(image.width, wanted.height, wanted.width), image.width);
}

void convert(const Bitmap& image, ImageShape wanted, std::span<uint8_t> pixels, Framing framing) {
  if (!can_convert(image.shape, wanted)) {
    throw InputError(
        "the image has {} channels of {}, which cannot become the set's {} channels of {}; "
        "set `channels` and `samples` to suit every image, or remove this one",
        image.shape.channels, name_of(image.shape.samples), wanted.channels, name_of(wanted.samples));
  }
  const Region frame = frame_of(image.shape, wanted, framing);
  if (frame == whole_region(image.shape)) {
    stretch(image, wanted, pixels);
  } else if (framing == Framing::crop) {
    stretch(crop(image, frame), wanted, pixels);
  } else {
    shrink_and_pad(image, wanted, pixels);
  }
}

}  // namespace sidelight
