// The fast kernel and the shared formulas, against the reference.
#include <hwy/targets.h>
#include <omp.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>

#include "common/augment_colour.hpp"
#include "data/sampling/augmentation.hpp"
#include "problem.hpp"
#include "reference/augment.hpp"

namespace sidelight::test {
namespace {

/// Relative to the largest value that a source holds.
constexpr double cpu_tolerance = 1e-5;

/// Makes Highway dispatch to one instruction set while it lives.
class OnlyTarget {
 public:
  explicit OnlyTarget(int64_t target) { hwy::SetSupportedTargetsForTest(target); }
  ~OnlyTarget() { hwy::SetSupportedTargetsForTest(0); }
};

double random_pixel(DType dtype, Random& random) {
  if (dtype == DType::f32) {
    return static_cast<float>(random.uniform(-1000, 1000));
  }
  // Many values at the ends of the range make greys, ties between channels and overshoot common.
  const int64_t largest = dtype == DType::u8 ? 255 : 65535;
  return static_cast<double>(random.chance(0.3) ? largest * random.below(2) : random.below(largest + 1));
}

/// Noise, with every stage drawn often and strongly. The first draw takes the whole image and the second
/// a single pixel.
AugmentProblem random_problem(DType dtype, ImageShape source, int64_t height, int64_t width, int64_t batch,
                              Random& random) {
  AugmentProblem problem{.dtype = dtype, .source = source, .height = height, .width = width};
  problem.interpolation = random.chance(0.5) ? "bilinear" : "bicubic";
  for (int64_t i = 0; i < batch * source.height * source.width * source.channels; ++i) {
    problem.pixels.push_back(random_pixel(dtype, random));
  }
  for (int64_t index = 0; index < batch; ++index) {
    ViewSettings view{.crop = CropMode::sides,
                      .crop_scale = {index == 0 ? 1.0 : 0.0, index == 1 ? 0.0 : 1.0}};
    for (StageSettings& stage : view.stages) {
      stage.probability = 0.5;
    }
    view.stage("jitter") = {0.8, {0.8, 0.8, 0.8, 0.5}};
    view.stage("blur").numbers = {0.1, 4};
    problem.draws.push_back(draw_augmentation(view, source, random));
  }
  for (int64_t channel = 0; channel < source.channels; ++channel) {
    problem.mean.push_back(random.uniform(-1, 1));
    problem.deviation.push_back(random.uniform(0.5, 2));
  }
  return problem;
}

void check_against_reference(const AugmentProblem& problem) {
  const auto [source_height, source_width, channels, samples] = problem.source;
  CAPTURE(name_of(problem.dtype), source_height, source_width, channels, problem.height, problem.width,
          problem.interpolation);
  const bool is_picture = problem.dtype == DType::u8 && (channels == 1 || channels == 3);
  double scale = 1;
  for (const double pixel : problem.pixels) {
    scale = is_picture ? 1 : std::max(scale, std::abs(pixel));
  }
  const std::vector<double> want = run_augment(reference::add_augment_kernel, problem, DType::f64);
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    CAPTURE(hwy::TargetName(target));
    const OnlyTarget only(target);
    CHECK(largest_difference(run_augment(add_tested_kernel, problem), want) <= cpu_tolerance * scale);
  }
}

TEST_CASE("cpu matches the reference on random shapes") {
  const DType dtype = GENERATE(DType::u8, DType::u16, DType::f32);
  const int64_t channels = GENERATE(1, 3, 13);
  const int trials = dtype == DType::u8 && channels == 3 ? 24 : 3;
  for (int trial = 0; trial < trials; ++trial) {
    Random random(trial, name_of(dtype), channels);
    const auto side = [&] { return 1 + random.below(channels == 13 ? 20 : 40); };
    const ImageShape source{side(), side(), channels};
    const int64_t height = side();
    const int64_t width = side();
    check_against_reference(random_problem(dtype, source, height, width, 6, random));
  }
}

TEST_CASE("cpu matches the reference on extreme shapes") {
  struct Sizes {
    int64_t source_height, source_width, height, width;
  };
  const Sizes sizes = GENERATE(Sizes{1, 1, 1, 1}, Sizes{1, 1, 5, 19}, Sizes{23, 17, 1, 1}, Sizes{9, 9, 2, 3},
                               Sizes{1, 50, 7, 1}, Sizes{150, 170, 3, 5}, Sizes{2, 1500, 2, 33},
                               Sizes{3, 2, 40, 65}, Sizes{32, 32, 32, 32}, Sizes{7, 17, 7, 17});
  const DType dtype = GENERATE(DType::u8, DType::f32);
  Random random(1, name_of(dtype), sizes.source_width, sizes.width);
  const ImageShape source{sizes.source_height, sizes.source_width, dtype == DType::u8 ? 3 : 1};
  AugmentProblem problem = random_problem(dtype, source, sizes.height, sizes.width, 3, random);
  for (const char* interpolation : {"bilinear", "bicubic"}) {
    problem.interpolation = interpolation;
    check_against_reference(problem);
  }
}

TEST_CASE("cpu matches the reference where the blur is wider than the image or narrower than a pixel") {
  const int64_t width = GENERATE(1, 2, 15, 16, 17, 32);
  Random random(2, "blur", width);
  AugmentProblem problem = random_problem(DType::u8, {6, 20, 3}, 4, width, 4, random);
  problem.draws[0].blur_sigma = 50;
  problem.draws[2].blur_sigma = 1e30F;
  problem.draws[3].blur_sigma = 1e-30F;
  check_against_reference(problem);
}

TEST_CASE("the thread count does not change a bit") {
  Random random(3, "threads");
  const AugmentProblem problem = random_problem(DType::u8, {21, 27, 3}, 18, 19, 40, random);
  const int usual_threads = omp_get_max_threads();
  std::vector<std::vector<double>> results;
  for (const int threads : {1, 2, 5}) {
    omp_set_num_threads(threads);
    results.push_back(run_augment(add_tested_kernel, problem));
  }
  omp_set_num_threads(usual_threads);
  CHECK(largest_difference(results[1], results[0]) == 0);
  CHECK(largest_difference(results[2], results[0]) == 0);
}

TEST_CASE("the shared scalar hue shift matches the reference") {
  Random random(4, "hue");
  AugmentProblem problem{.source = {1, 1, 3}, .height = 1, .width = 1};
  std::vector<double> got;
  for (int trial = 0; trial < 1000; ++trial) {
    const auto next_channel = [&] {
      return static_cast<float>(problem.pixels.emplace_back(random_pixel(DType::u8, random)) / 255);
    };
    const common::Rgb pixel{next_channel(), next_channel(), next_channel()};
    AugmentDraw& draw = problem.draws.emplace_back(whole_image(problem.source));
    draw.jitter_order[0] = static_cast<float>(JitterStep::hue);
    draw.hue = static_cast<float>(random.uniform(-0.5, 0.5));
    const common::Rgb shifted = common::shift_hue(pixel, draw.hue);
    got.insert(got.end(), {shifted.red, shifted.green, shifted.blue});
  }
  CHECK(largest_difference(got, run_augment(reference::add_augment_kernel, problem, DType::f64)) <=
        cpu_tolerance);
}

}  // namespace
}  // namespace sidelight::test
