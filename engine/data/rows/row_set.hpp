// A table of rows as a set of images.
#pragma once

#include "data/sets/data_source.hpp"

namespace sidelight {

/// What a set's files hold, as told from up to 64 of them.
struct NaturalFormat {
  /// A size that suits the files, and the commonest kind of pixel among them. Pictures count as RGB.
  ImageShape shape;
  /// Of the first file of that kind.
  int64_t file_channels = 0;
  ChannelNames channel_names;
  /// True for measurements among whose files are 8-bit pictures, which are on another scale.
  bool has_stray_pictures = false;
  /// A width over the height that is usual among them, and as near to 1 as that allows.
  double aspect = 1;
  /// A height and a width that no more than a quarter of them pass.
  ImageShape large_file;
  /// An 8-bit picture among them, and a file of more bits that does not say how many. Empty if there is none.
  fs::path picture;
  fs::path deep_file;
  /// What was made of a band that is marked as alpha but holds an image. Empty if there is none.
  std::string alpha_note;
};

NaturalFormat natural_format(const DataSource& source);

/// Converts each image to `shape` as it is read. Refuses at once a set whose files do not have the channels.
std::shared_ptr<const ImageSet> open_rows(const DataSource& source, ImageShape shape);

/// The set's shape, but with that image's own height and width.
ImageShape stored_shape(const ImageSet& images, int64_t index);

}  // namespace sidelight
