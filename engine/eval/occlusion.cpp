#include "eval/occlusion.hpp"

#include <algorithm>
#include <cmath>

#include "data/sets/derived_set.hpp"

namespace sidelight {
namespace {

constexpr int64_t windows = occlusion_places * occlusion_places;
/// Each image comes once for each window, and then whole.
constexpr int64_t copies = windows + 1;

template <typename Sample>
void cover_window(std::span<Sample> samples, ImageShape shape, int64_t window) {
  Numbers mean(shape.channels);
  for (size_t at = 0; at < samples.size(); ++at) {
    mean[at % shape.channels] +=
        static_cast<double>(samples[at]) / static_cast<double>(shape.height * shape.width);
  }
  const auto edge = [](int64_t place, int64_t side) { return place * side / (occlusion_places + 1); };
  const int64_t row = window / occlusion_places;
  const int64_t column = window % occlusion_places;
  for (int64_t y = edge(row, shape.height); y < edge(row + 2, shape.height); ++y) {
    for (int64_t x = edge(column, shape.width); x < edge(column + 2, shape.width); ++x) {
      std::ranges::transform(mean, &samples[(y * shape.width + x) * shape.channels],
                             [](double value) { return static_cast<Sample>(value); });
    }
  }
}

class OccludedImages : public DerivedSet {
 public:
  using DerivedSet::DerivedSet;

  int64_t size() const override { return source().size() * copies; }
  std::vector<uint8_t> gaps(int64_t index) const override { return source().gaps(index / copies); }
  std::string name(int64_t index) const override { return source().name(index / copies); }

  void read(int64_t index, std::span<uint8_t> pixels) const override {
    source().read(index / copies, pixels);
    if (index % copies < windows) {
      visit_dtype(shape().samples, [&]<typename Sample>(Sample) {
        cover_window(samples_in<Sample>(pixels), shape(), index % copies);
      });
    }
  }
};

}  // namespace

double relative_distance(std::span<const float> whole, std::span<const float> covered) {
  double moved = 0;
  double length = 1e-24;
  for (size_t at = 0; at < whole.size(); ++at) {
    moved += (covered[at] - whole[at]) * (covered[at] - whole[at]);
    length += whole[at] * whole[at];
  }
  return std::sqrt(moved / length);
}

Matrix measure_occlusion(Executor& encoder, const std::shared_ptr<const ImageSet>& image,
                         const FeatureChange& change, int threads) {
  const Matrix features = extract_features(
      encoder, std::make_shared<OccludedImages>(keep_in_memory(image, SIZE_MAX, threads)), threads);
  Matrix changes{.rows = occlusion_places, .columns = occlusion_places};
  for (int64_t window = 0; window < windows; ++window) {
    changes.values.push_back(static_cast<float>(change(features.row(windows), features.row(window))));
  }
  return changes;
}

}  // namespace sidelight
