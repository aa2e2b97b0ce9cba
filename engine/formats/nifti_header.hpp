// The header of a NIfTI-1 or NIfTI-2 file.
#pragma once

#include <array>

#include "formats/number_type.hpp"

namespace sidelight {

struct NiftiHeader {
  static constexpr size_t most_bytes = 540;

  /// The first axis runs fastest. The first three are in space; absent ones have the length 1.
  std::array<int64_t, 7> lengths{};
  NumberType type;
  /// The numbers of one voxel: 1, or 3 or 4 for colours.
  int64_t numbers = 1;
  uint64_t first_byte = 0;
  double slope = 1;
  double intercept = 0;
  /// The values that a viewer shows as black and white. Equal if the file does not say.
  double black = 0;
  double white = 0;
  /// For each of the three axes, how far one voxel leads to the patient's right, front and top.
  std::array<std::array<double, 3>, 3> steps{};
};

/// From the start of the inflated file. Throws InputError.
NiftiHeader parse_nifti_header(std::string_view start, const fs::path& file);

}  // namespace sidelight
