#pragma once

#include <memory>
#include <optional>

#include "base/error.hpp"
#include "base/files.hpp"
#include "data/catalogue/mnist_cifar.hpp"
#include "data/rows/exclusion.hpp"
#include "data/rows/rows.hpp"
#include "data/rows/sample_rules.hpp"
#include "data/sets/channels.hpp"
#include "data/sets/image_set.hpp"

namespace sidelight {

/// The data are not on this machine, as opposed to being there and wrong.
class MissingData : public InputError {
 public:
  using InputError::InputError;
};

/// Where a set of images comes from: a path, or a named set under $SIDELIGHT_DATA.
struct DataSource {
  fs::path path;
  /// What is at the path. Without it, the path is listed as a plain folder or file.
  RowLister list_rows;
  std::string dataset;
  /// "train" or "test". Named sets only.
  std::string split = "train";
  /// Where digits are drawn on pictures: the digit sits in the middle instead of at a random place.
  bool centre_digits = false;
  /// Use only the first images, which in a labelled path are the first of each class; 0 for all.
  int64_t limit = 0;
  /// Of those.
  Exclusion exclusion;
  /// cifar10 only: the share of the images in use that are replaced by those of c_cifar10.
  double contamination = 0;
  MnistCifarVariant mnist_cifar;
  /// Reads the images as masks, which are white where the file's own value is above this, before resizing.
  std::optional<int64_t> mask_above;
  bool reads_mask_alpha = true;
  ChannelChoice channels;
  SampleRules samples;
  Framing framing = Framing::stretch;
  /// Shared by all copies of this source, so that it is listed once.
  std::shared_ptr<std::shared_ptr<const Rows>> listed = std::make_shared<std::shared_ptr<const Rows>>();

  /// For a source with a path. Throws MissingData or InputError.
  std::shared_ptr<const Rows> rows() const;
};

/// Opens a set without decoding its images. With a `shape`, images are converted to its channels and
/// resized to it as they are read. Without, a named set keeps its own shape, and files get their
/// natural_format(). Throws MissingData or InputError.
std::shared_ptr<const ImageSet> open_image_set(const DataSource& source, std::optional<ImageShape> shape);

/// Reads every image, and throws the error of the first that cannot be read.
void check_readable(const ImageSet& set, int threads);

/// The same images, decoded once (an unreadable one fails when it is read), if they take at most
/// `most_bytes`; otherwise `set` itself.
std::shared_ptr<const ImageSet> keep_in_memory(std::shared_ptr<const ImageSet> set, size_t most_bytes,
                                               int threads);

}  // namespace sidelight
