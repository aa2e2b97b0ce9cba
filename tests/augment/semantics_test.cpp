// What the op means, on cases small enough to work out on paper, for each backend.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <cmath>

#include "data/sampling/augmentation.hpp"
#include "problem.hpp"
#include "reference/augment.hpp"

namespace sidelight::test {
namespace {

using Catch::Matchers::ContainsSubstring;

/// One image, kept at its size.
AugmentProblem unchanged(DType dtype, ImageShape source, std::vector<double> pixels) {
  return {.dtype = dtype,
          .source = source,
          .height = source.height,
          .width = source.width,
          .pixels = std::move(pixels),
          .draws = {whole_image(source)}};
}

void check_output(const AugmentProblem& problem, const std::vector<double>& want, double tolerance) {
  CHECK(largest_difference(run_augment(reference::add_augment_kernel, problem), want) <= tolerance);
  CHECK(largest_difference(run_augment(add_tested_kernel, problem), want) <= tolerance);
}

void draw_every_colour_step(AugmentDraw& draw) {
  draw.jitter_order = {static_cast<float>(JitterStep::hue), static_cast<float>(JitterStep::saturation)};
  draw.hue = 0.3F;
  draw.saturation = 0.2F;
  draw.grayscale = 1;
}

TEST_CASE("a picture is scaled to one and then normalised") {
  AugmentProblem problem = unchanged(DType::u8, {1, 2, 3}, {0, 51, 255, 102, 153, 204});
  problem.mean = {0.5, 0.2, 0};
  problem.deviation = {0.5, 0.1, 2};
  check_output(problem, {-1, 0, 0.5, -0.2, 4, 0.4}, 1e-6);
}

TEST_CASE("flips mirror the crop, not the image") {
  AugmentProblem problem = unchanged(DType::u16, {3, 3, 1}, {1, 2, 3, 4, 5, 6, 7, 8, 9});
  problem.height = problem.width = 2;
  problem.draws = {{.top = 1, .left = 0, .height = 2, .width = 2, .flip_horizontal = 1}};
  check_output(problem, {5, 4, 8, 7}, 0);
  problem.draws[0].flip_vertical = 1;
  check_output(problem, {8, 7, 5, 4}, 0);
}

TEST_CASE("a grey picture is clamped and solarized, but has no colour") {
  AugmentProblem problem = unchanged(DType::u8, {1, 3, 1}, {51, 102, 204});
  AugmentDraw& draw = problem.draws[0];
  draw_every_colour_step(draw);
  draw.jitter_order[2] = static_cast<float>(JitterStep::brightness);
  draw.brightness = 1.5F;
  check_output(problem, {0.3, 0.6, 1}, 1e-6);
  draw.solarize = 1;
  check_output(problem, {0.3, 0.4, 0}, 1e-6);
}

TEST_CASE("a measurement keeps its values through the steps that are for pictures") {
  AugmentProblem problem = GENERATE(unchanged(DType::u16, {1, 2, 3}, {0, 1, 65535, 300, 40000, 7}),
                                    unchanged(DType::f32, {1, 2, 3}, {-2.5, 0.75, 1e6, 3, -4000, 0}),
                                    unchanged(DType::u8, {1, 2, 2}, {0, 255, 200, 9}));
  draw_every_colour_step(problem.draws[0]);
  problem.draws[0].solarize = 1;
  check_output(problem, problem.pixels, 0);
}

TEST_CASE("a measurement's brightness and contrast act on each channel, unclamped") {
  AugmentProblem problem = unchanged(DType::u16, {1, 2, 3}, {0, 1000, 60000, 200, 1000, 20000});
  AugmentDraw& draw = problem.draws[0];
  draw.jitter_order = {static_cast<float>(JitterStep::contrast), static_cast<float>(JitterStep::brightness)};
  draw.contrast = 1.5F;
  draw.brightness = 2;
  check_output(problem, {-100, 2000, 140000, 500, 2000, 20000}, 0);
}

TEST_CASE("bicubic overshoot is clamped in a picture and kept in a measurement") {
  AugmentProblem problem = unchanged(DType::u8, {1, 2, 1}, {0, 255});
  problem.width = 4;
  // The kernel is 111/128 at a quarter of a pixel, 29/128 at three quarters and -9/128 at five.
  check_output(problem, {0, 29.0 / 140, 111.0 / 140, 1}, 1e-6);
  problem.dtype = DType::u16;
  check_output(problem, {-22.5, 255 * 29.0 / 140, 255 * 111.0 / 140, 277.5}, 1e-4);
}

TEST_CASE("a crop outside the image is refused") {
  const auto add_kernel = GENERATE(&reference::add_augment_kernel, &add_tested_kernel);
  AugmentProblem problem = unchanged(DType::u8, {2, 2, 1}, {1, 2, 3, 4});
  problem.draws[0] =
      GENERATE(AugmentDraw{}, AugmentDraw{.top = 1, .height = 2, .width = 2},
               AugmentDraw{.left = -1, .height = 2, .width = 2}, AugmentDraw{.height = 1, .width = 3});
  CHECK_THROWS_WITH(run_augment(add_kernel, problem), ContainsSubstring("not inside a 2 x 2 image"));
}

TEST_CASE("an unknown interpolation is refused") {
  const auto add_kernel = GENERATE(&reference::add_augment_kernel, &add_tested_kernel);
  AugmentProblem problem = unchanged(DType::u8, {1, 1, 1}, {1});
  problem.interpolation = "nearest";
  CHECK_THROWS_WITH(run_augment(add_kernel, problem), ContainsSubstring("'nearest'"));
}

TEST_CASE("quarter turns move whole pixels, clockwise") {
  AugmentProblem problem = unchanged(DType::f32, {2, 2, 1}, {1, 2, 3, 4});
  const auto check_turn = [&](float cosine, float sine, const std::vector<double>& want) {
    problem.draws[0].turn_cosine = cosine;
    problem.draws[0].turn_sine = sine;
    check_output(problem, want, 0);
  };
  check_turn(0, 1, {3, 1, 4, 2});
  check_turn(-1, 0, {4, 3, 2, 1});
  check_turn(0, -1, {2, 4, 1, 3});
}

TEST_CASE("a free turn keeps the scale, and mirrors the view into its corners") {
  // Each pixel holds its column, so the result says where it came from.
  AugmentProblem problem = unchanged(DType::f32, {3, 3, 1}, {0, 1, 2, 0, 1, 2, 0, 1, 2});
  problem.draws[0].turn_cosine = 0.8F;
  problem.draws[0].turn_sine = 0.6F;
  check_output(problem, {0.4, 0.4, 1.2, 0.2, 1, 1.8, 0.8, 1.6, 1.6}, 1e-6);
}

TEST_CASE("stain jitter changes a pixel only by the stains that it has") {
  // The bytes that one unit of eosin gives, and what half of that lets through.
  const auto through = [](double density) { return std::exp(-density) * 33 / 32 - 1.0 / 32; };
  std::vector<double> bytes;
  std::vector<double> own;
  std::vector<double> halved;
  for (const double colour : {0.07, 0.99, 0.11}) {
    bytes.push_back(std::round(255 * through(colour)));
    own.push_back(through(colour));
    halved.push_back(through(colour / 2));
  }
  AugmentProblem problem = unchanged(DType::u8, {1, 1, 3}, bytes);
  problem.draws[0].stain = 1;
  problem.draws[0].stain_factors = {0.5F, 1, 1.5F};
  check_output(problem, own, 0.005);
  problem.draws[0].stain_factors = {1, 0.5F, 1};
  check_output(problem, halved, 0.005);
  problem.draws[0].stain_factors = {1, 1, 1};
  problem.draws[0].stain_shifts = {0, -0.5F, 0};
  check_output(problem, halved, 0.005);
}

TEST_CASE("a dropped channel is 0 once normalised, and one channel always stays") {
  AugmentProblem problem = unchanged(DType::u16, {1, 1, 4}, {10, 20, 30, 40});
  problem.mean = {5, 5, 5, 5};
  problem.deviation = {5, 5, 5, 5};
  problem.draws[0].drop_share = 1;
  problem.draws[0].drop_seed = 6;
  check_output(problem, {0, 0, 5, 0}, 1e-6);
}

}  // namespace
}  // namespace sidelight::test
