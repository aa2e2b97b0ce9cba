#pragma once

#include "experiment/compute.hpp"
#include "experiment/experiment.hpp"
#include "formats/bitmap.hpp"

namespace sidelight {

struct Preview {
  /// A row an image: the main ones on white, and below them the side ones on blue. The first column is the
  /// image as it is read, and the others are its views before normalisation.
  Bitmap sheet;
  /// Such as "main: a/1.png (a)", for each row.
  std::vector<std::string> rows;
};

/// Draws a few images from all over the main and side sets. Of measurements it shows the first three
/// channels, each scaled to the 1st to 99th percentile of the images shown.
Preview draw_preview(const Experiment& experiment, const Compute& compute);

/// A PNG file with a mark that tells it from any other.
void write_preview(const fs::path& file, const Bitmap& sheet);
bool is_preview_file(const fs::path& file);

}  // namespace sidelight
