// The bytes of small files in each format, made without the engine's own writers.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "data/sets/image_set.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {

/// Wider than bytes, so that failed comparisons print numbers.
using Values = std::vector<int>;

std::string bytes_of(const Values& values);
std::string big_endian(uint32_t number);
std::string gzipped(const std::string& bytes);

enum class PngColour { grey = 0, rgb = 2, palette = 3, grey_alpha = 4, rgba = 6 };

struct PngSample {
  uint32_t width = 1;
  uint32_t height = 1;
  PngColour colour = PngColour::grey;
  int depth = 8;
  bool interlaced = false;
  /// Goes between the header and the pixels.
  std::string chunks;
  /// The bytes of each stored row.
  std::vector<Values> rows;
};

std::string png_chunk(const std::string& type, const std::string& content);
std::string png_file(const PngSample& sample);
/// A grey PNG file with one value throughout.
std::string plain_png(int value, uint32_t height = 2, uint32_t width = 2);

/// At the best quality. One channel is grey, three are RGB, and four are CMYK with 255 for no ink.
std::string jpeg_file(ImageShape shape, const Values& pixels, bool progressive = false);
std::string jpeg_with_exif(const std::string& jpeg, const std::string& exif);
std::string exif_block(int orientation, bool big_endian_order);

/// One record for each label, whose red, green and blue planes are cifar_value().
std::string cifar_file(const Values& labels, bool coarse_labels = false);
int cifar_value(int label, int y, int x, int channel);

std::string mnist_labels(const Values& labels);
/// One image for each value, filled with it.
std::string mnist_images(const Values& fills);

struct TarEntry {
  enum class Kind { file, folder, symbolic_link, hard_link };

  std::string path;
  /// For a link, its target.
  std::string content;
  Kind kind = Kind::file;
};

std::string tar_gz_file(const std::vector<TarEntry>& entries);

Values pixels_of(const ImageSet& set, int64_t index);
Values labels_of(const ImageSet& set);
std::vector<std::string> names_of(const ImageSet& set);

}  // namespace sidelight::testing
