#pragma once

#include "api/inputs.hpp"
#include "experiment/experiment.hpp"

namespace sidelight {

/// Images for an encoder, in the format of the main set of its manifest.
class NewImages {
 public:
  /// Unless they are a set of that manifest, they become data.images. A path is read as the main set's files
  /// were, as far as that applies to it.
  NewImages(const Manifest& stored, const ImageSource& images);

  const DataSets& data() const { return data_; }
  UnreadableImages& reader() const { return data_.unreadable(set_); }
  const std::string& set_name() const { return set_; }
  const DataSource& source() const { return data_.source(set_); }
  /// The whole manifest with these images. It is read on demand, since that takes as long as a small image
  /// does.
  const Experiment& experiment() const;

 private:
  std::string set_;
  const Manifest manifest_;
  Settings settings_;
  const DataSets data_;
  mutable std::optional<Experiment> experiment_;
};

}  // namespace sidelight
