#pragma once

#include <memory>
#include <optional>

#include "base/error.hpp"
#include "base/files.hpp"
#include "data/image_set.hpp"

namespace sidelight {

/// The data are not on this machine, as opposed to being there and wrong.
class MissingData : public InputError {
 public:
  using InputError::InputError;
};

/// Where a set of images comes from: a path, or a named set under $SIDELIGHT_DATA.
struct DataSource {
  fs::path path;
  std::string dataset;
  /// "train" or "test". Named sets only.
  std::string split = "train";
  /// Digits-on-CIFAR sets only: the digit sits in the middle instead of at a random place.
  bool centre_digits = false;
  /// Use only the first images; 0 for all.
  int64_t limit = 0;
};

/// Opens a set without decoding its images. With a `shape`, images are converted to its channels and
/// resized to it as they are read. Without, a named set keeps its own shape, and a folder is RGB at a size
/// that suits its files. Throws MissingData or InputError.
std::shared_ptr<const ImageSet> open_image_set(const DataSource& source, std::optional<ImageShape> shape);

/// Reads every image, and throws the error of the first that cannot be read.
void check_readable(const ImageSet& set, int threads);

/// The same images, decoded once, if they take at most `most_bytes`; otherwise `set` itself.
std::shared_ptr<const ImageSet> keep_in_memory(std::shared_ptr<const ImageSet> set, size_t most_bytes,
                                               int threads);

}  // namespace sidelight
