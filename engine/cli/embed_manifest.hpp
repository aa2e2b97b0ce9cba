#pragma once

#include "train/run_folder.hpp"

namespace sidelight {

/// A run's manifest, with the set that `embed` is to read.
struct EmbedManifest {
  /// `images` is a path, or else a set of the run, or else a named set with an optional ":test". The first
  /// and last become data.images. A path is read as the main set's files were, as far as that applies to it.
  EmbedManifest(const RunFolder& run, const std::string& images, const std::vector<std::string>& overrides);

  Manifest manifest;
  std::string set;
};

}  // namespace sidelight
