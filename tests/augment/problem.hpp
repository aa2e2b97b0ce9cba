#pragma once

#include <string>
#include <vector>

#include "data/sets/image_set.hpp"
#include "graph/augment_draw.hpp"
#include "runtime/host_backend.hpp"

namespace sidelight::test {

/// The inputs of one call of the op "augment". There is an image for each draw.
struct AugmentProblem {
  DType dtype = DType::u8;
  ImageShape source;
  int64_t height = 0;
  int64_t width = 0;
  std::string interpolation = "bicubic";
  /// Values that `dtype` holds exactly.
  std::vector<double> pixels;
  std::vector<AugmentDraw> draws;
  /// Empty for no normalisation.
  std::vector<double> mean;
  std::vector<double> deviation;
};

/// The cpu backend's kernel, or that of the backend that SIDELIGHT_TEST_BACKEND names.
void add_tested_kernel(KernelTable& kernels);

/// Runs a kernel on a workspace and an output full of NaN, and checks that it writes past neither.
std::vector<double> run_augment(void (*add_kernel)(KernelTable&), const AugmentProblem& problem,
                                DType float_type = DType::f32);

/// The largest absolute difference, or infinity if any is not a number.
double largest_difference(const std::vector<double>& got, const std::vector<double>& want);

}  // namespace sidelight::test
