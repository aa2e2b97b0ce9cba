#include "data/catalogue/demo_task.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "base/parallel.hpp"
#include "base/random.hpp"
#include "formats/png.hpp"

namespace sidelight {
namespace {

using std::numbers::pi;
using Colour = std::array<double, 3>;

constexpr int64_t side_length = 32;
constexpr ImageShape image_shape{side_length, side_length, 3};
/// How far a shape lightens the background towards white.
constexpr double shape_opacity = 0.4;

/// An outline, as the distance to it from a point; both in units of the shape's radius.
struct Outline {
  const char* name;
  double (*distance)(double x, double y);
};

/// To two bars that cross at the origin.
double distance_to_plus(double x, double y) {
  const double near = std::min(std::abs(x), std::abs(y));
  const double far = std::max(std::abs(x), std::abs(y));
  return std::hypot(near, std::max(far - 1, 0.0));
}

constexpr std::array outlines{
    Outline{"circle", [](double x, double y) { return std::abs(std::hypot(x, y) - 1); }},
    Outline{"cross",
            [](double x, double y) { return distance_to_plus(0.6 * (x + y), 0.6 * (x - y)) / 0.85; }},
    Outline{"plus", distance_to_plus},
    Outline{"square", [](double x, double y) { return std::abs(std::max(std::abs(x), std::abs(y)) - 1); }},
    Outline{"triangle",
            [](double x, double y) { return std::abs(std::max(0.87 * std::abs(x) - 0.5 * y, y) - 0.6); }},
};
constexpr auto shape_count = static_cast<int64_t>(outlines.size());

class Background {
 public:
  /// `direction` is the stripes' angle, in half turns.
  Background(double direction, Random& random)
      : angle_(pi * direction), frequency_(random.uniform(0.2, 0.6)), phase_(random.uniform(0, 2 * pi)) {
    for (Colour& colour : colours_) {
      std::ranges::generate(colour, [&] { return random.uniform(0, 0.8); });
    }
    blob_x_ = random.uniform(0, side_length);
    blob_y_ = random.uniform(0, side_length);
  }

  double at(double x, double y, size_t channel) const {
    const double stripe =
        (1 + std::sin(frequency_ * (x * std::cos(angle_) + y * std::sin(angle_)) + phase_)) / 2;
    const double blob = std::exp(-std::pow(std::hypot(x - blob_x_, y - blob_y_) / 10, 2));
    return std::lerp(std::lerp(colours_[0][channel], colours_[1][channel], stripe), colours_[2][channel],
                     blob);
  }

 private:
  double angle_;
  double frequency_;
  double phase_;
  std::array<Colour, 3> colours_{};
  double blob_x_;
  double blob_y_;
};

/// `outline` is null for a side image.
std::vector<uint8_t> paint(const Background& background, const Outline* outline, Random& random) {
  const double radius = random.uniform(6, 10);
  const double centre_x = (side_length - 1) / 2.0 + random.uniform(-3, 3);
  const double centre_y = (side_length - 1) / 2.0 + random.uniform(-3, 3);
  std::vector<uint8_t> pixels;
  for (int row = 0; row < side_length; ++row) {
    for (int column = 0; column < side_length; ++column) {
      double ink = 0;
      if (outline != nullptr) {
        const double pixels_away =
            radius * outline->distance((column - centre_x) / radius, (row - centre_y) / radius);
        ink = shape_opacity * std::clamp(1.5 - pixels_away, 0.0, 1.0);
      }
      for (size_t channel = 0; channel < 3; ++channel) {
        pixels.push_back(static_cast<uint8_t>(
            std::lround(255 * std::lerp(background.at(column, row, channel), 1.0, ink))));
      }
    }
  }
  return pixels;
}

struct DemoSet {
  const char* name;
  int64_t images;
  bool has_shapes;
  bool stripes_follow_shape;
};

void write_set(const fs::path& root, const DemoSet& set, int threads) {
  const auto folder_of = [&](const Outline& outline) {
    return set.has_shapes ? root / set.name / outline.name : root / set.name;
  };
  for (const Outline& outline : outlines) {
    create_folder(folder_of(outline));
  }
  for_each_index(set.images, threads, [&](int64_t index) {
    Random random(0, set.name, 0, index);
    const int64_t label = index % shape_count;
    const auto stripe_class =
        static_cast<double>(set.stripes_follow_shape ? label : random.below(shape_count));
    const Background background((stripe_class + random.uniform()) / shape_count, random);
    write_png(folder_of(outlines[label]) / fmt::format("{:04}.png", index), image_shape,
              paint(background, set.has_shapes ? &outlines[label] : nullptr, random));
  });
}

}  // namespace

void write_demo_images(const fs::path& folder, int64_t main_images, int threads) {
  write_set(folder, {.name = "main", .images = main_images, .has_shapes = true, .stripes_follow_shape = true},
            threads);
  write_set(folder,
            {.name = "side", .images = main_images / 2, .has_shapes = false, .stripes_follow_shape = false},
            threads);
  write_set(folder,
            {.name = "test", .images = main_images / 3, .has_shapes = true, .stripes_follow_shape = false},
            threads);
}

}  // namespace sidelight
