// The runs that a manifest's [sweep] table asks for.
#pragma once

#include "manifest/manifest.hpp"

namespace sidelight {

/// Scores that others have published, as fractions, by "EVALUATION.PREDICTOR" or "EVALUATION.validation".
using PublishedScores = std::map<std::string, double>;

/// One combination of the values that vary.
struct SweepCell {
  /// A value for each of the grid's keys, as a user would type it. Empty where the key does not apply.
  std::vector<std::string> values;
  /// Such as "gamma=640, variant=side".
  std::string title;
  /// The same as the name of a folder.
  std::string folder;
  Manifest manifest;
  PublishedScores published;
};

struct SweepGrid {
  /// Without `seed`. "variant" stands for the comparison with and without the side set and the regularizers.
  std::vector<std::string> keys;
  sl::Integers seeds;
  std::vector<SweepCell> cells;
};

/// A manifest without rows that varies nothing but the seed gives the three variants.
SweepGrid read_sweep(Manifest manifest);

/// Side rows take the place of main ones, so an epoch with them has more steps. This gives cells that differ
/// only in their side set and regularizers the most steps that any of them has. Rows keep their own lengths.
/// `steps` has each cell's own.
void equalise_steps(SweepGrid& grid, const sl::Integers& steps);

}  // namespace sidelight
