// Brings images of other depths to the scale of their set, or refuses to guess.
#pragma once

#include <map>

#include "data/rows/row_files.hpp"

namespace sidelight {

/// Any method may be called from several threads at once.
class SampleScale {
 public:
  /// Gives a row's channels that are in use, with 0 for what is missing.
  using Reader = std::function<Bitmap(int64_t row)>;

  /// The rules of `files` say what shape is wanted.
  SampleScale(const RowFiles& files, Reader read)
      : files_(files), rules_(files.rules()), read_(std::move(read)) {}

  /// The row's image with samples that convert() takes. Throws InputError, naming the file, if its scale is
  /// unknown.
  Bitmap fit(Bitmap image, const ImageFile& file, int64_t row) const;

  struct Range {
    void add(const Bitmap& image);

    double low = 0;
    double high = 0;
    bool is_whole = true;
  };

 private:
  /// What a sample of the set's files has.
  struct Kinds {
    bool has_pictures = false;
    bool has_deep_files = false;
  };

  const Kinds& kinds() const;
  /// Of some of the set's images with f32 samples.
  const Range& float_range() const;
  double white_of_16_bits(const Bitmap& image, const ImageFile& file, int64_t row) const;
  double white_of_floats(const Bitmap& image, int64_t row) const;
  /// The white that the manifest gives, unless that would burn the image out.
  double checked(double white, const Bitmap& image, int64_t row) const;
  bool has_bright_parts(const ImageFile& file, int64_t row) const;

  const RowFiles& files_;
  const SampleRules& rules_;
  Reader read_;
  mutable std::once_flag kinds_once_;
  mutable Kinds kinds_;
  mutable std::once_flag floats_once_;
  mutable Range floats_;
  mutable std::mutex lock_;
  mutable std::map<fs::path, bool> bright_files_;
};

}  // namespace sidelight
