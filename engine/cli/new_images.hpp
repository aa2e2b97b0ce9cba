#pragma once

#include "cli/commands.hpp"
#include "eval/features.hpp"

namespace sidelight {

/// A run's encoder, with images that are named on the command line.
class NewImages {
 public:
  /// The images are a path, or else a set of the run, or else a named set with an optional ":test". The first
  /// and last become data.images. A path is read as the main set's files were, as far as that applies to it.
  NewImages(const ImageArguments& given, const DeviceArguments& device);

  /// Leaves out those that cannot be read, with a warning.
  Encoded encode() const;

  const DataSource& source() const { return session.experiment.data.source(set_); }

 private:
  std::string set_;

 public:
  Session session;
};

}  // namespace sidelight
