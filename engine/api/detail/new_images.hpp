#pragma once

#include "api/inputs.hpp"
#include "experiment/experiment.hpp"

namespace sidelight {

/// Images for an encoder, in the format of the main set of its manifest.
class NewImages {
  std::string set_;

 public:
  /// Unless they are a set of that manifest, they become data.images. A path is read as the main set's files
  /// were, as far as that applies to it.
  NewImages(const Manifest& stored, const ImageSource& images);

  UnreadableImages& reader() const { return experiment.data.unreadable(set_); }
  const std::string& set_name() const { return set_; }
  const DataSource& source() const { return experiment.data.source(set_); }

  const Experiment experiment;
};

}  // namespace sidelight
