#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <cmath>
#include <functional>
#include <map>

#include "data/sampling/augmentation.hpp"

namespace sidelight {
namespace {

using Catch::Matchers::WithinAbs;
using Draws = std::vector<AugmentDraw>;
using Measure = std::function<double(const AugmentDraw&)>;

constexpr int draw_count = 10000;
/// Four standard errors of a share of that many draws.
constexpr double share_margin = 0.02;

/// A view with only those stages.
ViewSettings view_with(std::initializer_list<std::pair<const char*, StageSettings>> stages) {
  ViewSettings view{.stages = {}};
  for (const auto& [key, settings] : stages) {
    view.stage(key) = settings;
  }
  return view;
}

Draws draw_many(const ViewSettings& view, ImageShape source = {32, 32, 3}) {
  Draws draws;
  for (int sample = 0; sample < draw_count; ++sample) {
    Random random(7, "view", 0, sample);
    draws.push_back(draw_augmentation(view, source, random));
  }
  return draws;
}

double mean_of(const Draws& draws, const Measure& measure) {
  double total = 0;
  for (const AugmentDraw& draw : draws) {
    total += measure(draw);
  }
  return total / draw_count;
}

/// Compares every quantile, the ends included, with the uniform distribution's. `slack` allows for
/// rounding to whole pixels.
void check_uniform(const Draws& draws, const Measure& measure, double low, double high, double slack = 1e-6) {
  CAPTURE(low, high);
  std::vector<double> values;
  std::ranges::transform(draws, std::back_inserter(values), measure);
  std::ranges::sort(values);
  CHECK(values.front() >= low - slack);
  CHECK(values.back() <= high + slack);
  double worst = 0;
  for (int i = 0; i < draw_count; ++i) {
    worst = std::max(worst, std::abs(values[i] - std::lerp(low, high, (i + 0.5) / draw_count)));
  }
  CHECK(worst <= share_margin * (high - low) + slack);
}

std::array<float, 4> crop_of(const AugmentDraw& draw) {
  return {draw.top, draw.left, draw.height, draw.width};
}

bool only_crops(const AugmentDraw& draw) {
  return draw.flip_horizontal == 0 && draw.flip_vertical == 0 &&
         draw.jitter_order == std::array<float, 4>{} && draw.grayscale == 0 && draw.blur_sigma == 0 &&
         draw.solarize == 0;
}

TEST_CASE("each stage is drawn with its own probability") {
  const Draws draws = draw_many(view_with({{"flip", {0.5}},
                                           {"flip_vertical", {0.1}},
                                           {"jitter", {0.8}},
                                           {"grayscale", {0.2}},
                                           {"blur", {0.65, {0.1, 2}}},
                                           {"solarize", {0.35}}}));
  CHECK_THAT(mean_of(draws, &AugmentDraw::flip_horizontal), WithinAbs(0.5, share_margin));
  CHECK_THAT(mean_of(draws, &AugmentDraw::flip_vertical), WithinAbs(0.1, share_margin));
  CHECK_THAT(mean_of(draws, [](auto& draw) { return draw.jitter_order[0] != 0; }),
             WithinAbs(0.8, share_margin));
  CHECK_THAT(mean_of(draws, &AugmentDraw::grayscale), WithinAbs(0.2, share_margin));
  CHECK_THAT(mean_of(draws, [](auto& draw) { return draw.blur_sigma > 0; }), WithinAbs(0.65, share_margin));
  CHECK_THAT(mean_of(draws, &AugmentDraw::solarize), WithinAbs(0.35, share_margin));
  CHECK_THAT(mean_of(draws, [](auto& draw) { return draw.flip_horizontal * draw.solarize; }),
             WithinAbs(0.5 * 0.35, share_margin));
}

TEST_CASE("a stage with no probability is never drawn") {
  CHECK(std::ranges::all_of(draw_many(view_with({})), only_crops));
}

TEST_CASE("the whole image is a crop of everything and nothing else") {
  const AugmentDraw draw = whole_image({17, 23, 3});
  CHECK(crop_of(draw) == std::array<float, 4>{0, 0, 17, 23});
  CHECK(only_crops(draw));
}

TEST_CASE("jitter and blur are uniform over their ranges") {
  const Draws draws =
      draw_many(view_with({{"jitter", {1, {0.4, 1.5, 0.2, 0.1}}}, {"blur", {1, {0.3, 1.7}}}}));
  check_uniform(draws, &AugmentDraw::brightness, 0.6, 1.4);
  check_uniform(draws, &AugmentDraw::contrast, 0, 2.5);
  check_uniform(draws, &AugmentDraw::saturation, 0.8, 1.2);
  check_uniform(draws, &AugmentDraw::hue, -0.1, 0.1);
  check_uniform(draws, &AugmentDraw::blur_sigma, 0.3, 1.7);
}

TEST_CASE("all 24 jitter orders are equally likely") {
  std::map<std::array<float, 4>, int> counts;
  for (const AugmentDraw& draw : draw_many(view_with({{"jitter", {1}}}))) {
    ++counts[draw.jitter_order];
  }
  CHECK(counts.size() == 24);
  for (const auto& [order, count] : counts) {
    CHECK(std::ranges::is_permutation(order, std::array<float, 4>{1, 2, 3, 4}));
    CHECK_THAT(count, WithinAbs(draw_count / 24.0, 80));
  }
}

TEST_CASE("crops are whole pixels inside the image") {
  const CropMode mode = GENERATE(CropMode::area, CropMode::sides);
  const ImageShape source =
      GENERATE(ImageShape{32, 32, 3}, ImageShape{1, 1, 1}, ImageShape{1, 90, 3}, ImageShape{75, 2, 3});
  const auto is_inside = [](double start, double length, int64_t size) {
    return start == std::floor(start) && length == std::floor(length) && start >= 0 && length >= 1 &&
           start + length <= static_cast<double>(size);
  };
  CHECK(std::ranges::all_of(draw_many({.crop = mode, .crop_scale = {0.001, 1.2}}, source), [&](auto& draw) {
    return is_inside(draw.top, draw.height, source.height) && is_inside(draw.left, draw.width, source.width);
  }));
}

TEST_CASE("a crop by area is uniform in area, log aspect and position") {
  // Every such crop fits, so no attempt is rejected.
  const Draws draws = draw_many({.crop_scale = {0.1, 0.4}, .crop_aspect = {0.6, 2}}, {1000, 1200, 3});
  const double slack = 0.005;
  check_uniform(draws, [](auto& draw) { return draw.height * draw.width / 1.2e6; }, 0.1, 0.4, slack);
  check_uniform(
      draws, [](auto& draw) { return std::log(draw.width / draw.height); }, std::log(0.6), std::log(2),
      slack);
  check_uniform(draws, [](auto& draw) { return draw.top / (1000 - draw.height); }, 0, 1, slack);
  check_uniform(draws, [](auto& draw) { return draw.left / (1200 - draw.width); }, 0, 1, slack);
}

TEST_CASE("a crop reaches both edges of the image") {
  const Draws draws = draw_many({.crop_scale = {0.25, 0.25}, .crop_aspect = {1, 1}}, {2, 2, 3});
  CHECK_THAT(mean_of(draws, &AugmentDraw::top), WithinAbs(0.5, share_margin));
  CHECK_THAT(mean_of(draws, &AugmentDraw::left), WithinAbs(0.5, share_margin));
}

TEST_CASE("where no crop by area fits, the largest centred one of an allowed aspect is taken") {
  Random random(1, "view");
  const ViewSettings large{.crop_scale = {0.9, 1}};
  CHECK(crop_of(draw_augmentation(large, {30, 200, 3}, random)) == std::array<float, 4>{0, 80, 30, 40});
  CHECK(crop_of(draw_augmentation(large, {200, 30, 3}, random)) == std::array<float, 4>{80, 0, 40, 30});
  const ViewSettings too_large{.crop_scale = {2, 3}};
  CHECK(crop_of(draw_augmentation(too_large, {30, 33, 3}, random)) == std::array<float, 4>{0, 0, 30, 33});
}

TEST_CASE("a crop by sides scales each side on its own") {
  const Draws draws = draw_many({.crop = CropMode::sides, .crop_scale = {0.75, 1}}, {1000, 2000, 3});
  check_uniform(draws, &AugmentDraw::height, 750, 1000, 0.5);
  check_uniform(draws, &AugmentDraw::width, 1500, 2000, 0.5);
  CHECK_THAT(mean_of(draws, [](auto& draw) { return draw.height > 875 && draw.width > 1750; }),
             WithinAbs(0.25, share_margin));
  CHECK_THAT(mean_of(draws, &AugmentDraw::top), WithinAbs(62.5, 3));
}

TEST_CASE("without a crop, a view is of the whole image") {
  Random random(1, "view");
  CHECK(crop_of(draw_augmentation({.crop = CropMode::none}, {30, 200, 3}, random)) ==
        std::array<float, 4>{0, 0, 30, 200});
}

TEST_CASE("turns are uniform, and each channel is dropped on its own") {
  ViewSettings view;
  view.stage("quarter_turns").probability = 0.75;
  view.stage("drop_channels") = {1, {0.5}};
  const Draws draws = draw_many(view, {8, 8, 10});
  for (const std::array<float, 2> way : {std::array<float, 2>{1, 0}, {0, 1}, {-1, 0}, {0, -1}}) {
    CHECK_THAT(
        mean_of(draws, [&](auto& draw) { return draw.turn_cosine == way[0] && draw.turn_sine == way[1]; }),
        WithinAbs(0.25, share_margin));
  }
  for (int64_t channel = 1; channel < 10; ++channel) {
    CHECK_THAT(mean_of(draws, [&](auto& draw) { return draw.drops(channel, 10); }),
               WithinAbs(0.9 * 0.5, share_margin));
    CHECK_THAT(mean_of(draws, [&](auto& draw) { return draw.drops(channel, 10) && draw.drops(0, 10); }),
               WithinAbs(0.8 * 0.25, share_margin));
  }

  ViewSettings tilted;
  tilted.stage("rotate") = {1, {30}};
  check_uniform(
      draw_many(tilted, {8, 8, 3}),
      [](auto& draw) { return std::atan2(draw.turn_sine, draw.turn_cosine) * 180 / std::numbers::pi; }, -30,
      30, 0.001);
}

}  // namespace
}  // namespace sidelight
