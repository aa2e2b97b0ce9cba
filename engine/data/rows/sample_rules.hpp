#pragma once

#include <optional>
#include <string>

#include "formats/image_shape.hpp"

namespace sidelight {

/// How a set reads what its files leave open about their samples.
struct SampleRules {
  /// The set's table in the manifest, for advice.
  std::string table = "data.main";
  /// False for the runs of 1.0.0, which took samples as they are stored.
  bool follows_tags = true;
  /// For a TIFF file's last band that is marked as alpha. Nothing to tell from the images.
  std::optional<bool> alpha_is_band;
  /// The value that is white in 16-bit or float files that become pictures, and that of the main set.
  std::optional<double> white;
  std::optional<double> main_white;
  bool mixes_depths = false;
  /// What the images become, once that is known, and whether they do so by picking channels.
  std::optional<ImageShape> wanted;
  bool picks_channels = false;
};

}  // namespace sidelight
