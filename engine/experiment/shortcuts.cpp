#include "experiment/shortcuts.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/context.hpp"
#include "base/median.hpp"
#include "base/parallel.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "data/rows/row_files.hpp"
#include "formats/sample_bytes.hpp"

namespace sidelight {
namespace {

constexpr int64_t most_sampled_images = 128;
constexpr double least_telling_auc = 0.8;
/// In standard errors. With all the measures, about one pair of like sets in a thousand passes it.
constexpr double least_evidence = 4;
/// A share of the measure. However regular a smaller difference is, the views hide it.
constexpr double least_difference = 0.05;

enum ImageMeasure : uint8_t { image_area, image_aspect, sharpness, blockiness, brightness, measure_count };

struct Shortcut {
  const char* name;
  std::vector<ImageMeasure> measures;
  const char* advice;
};

/// The mean of an image's channels.
struct GreyImage {
  int64_t height;
  int64_t width;
  Numbers values;

  explicit GreyImage(const Bitmap& image)
      : height(image.shape.height), width(image.shape.width), values(height * width) {
    const size_t channels = image.shape.channels;
    visit_samples(image.shape.samples, [&]<typename Sample>(Sample) {
      for (size_t at = 0; at < image.shape.values(); ++at) {
        const double value = load_sample<Sample>(image.pixels.data(), at);
        values[at / channels] += std::isfinite(value) ? value / static_cast<double>(channels) : 0;
      }
    });
  }

  double at(int64_t y, int64_t x) const { return values[y * width + x]; }
  double mean() const {
    return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  }
};

/// The curvature between neighbouring pixels over the slope across four, so that contrast does not count.
double sharpness_of(const GreyImage& image) {
  double fine = 0;
  double coarse = 0;
  for (int64_t y = 2; y < image.height - 2; ++y) {
    for (int64_t x = 2; x < image.width - 2; ++x) {
      fine += std::abs(image.at(y, x - 1) + image.at(y, x + 1) - 2 * image.at(y, x)) +
              std::abs(image.at(y - 1, x) + image.at(y + 1, x) - 2 * image.at(y, x));
      coarse += std::abs(image.at(y, x + 2) - image.at(y, x - 2)) +
                std::abs(image.at(y + 2, x) - image.at(y - 2, x));
    }
  }
  return fine / coarse;
}

/// The steps at the edges of JPEG's blocks of eight, as a share of those and the steps within: a half without
/// compression. `region` is the image's place in its file.
double blockiness_of(const GreyImage& image, Region region) {
  std::array<double, 2> sums{};
  std::array<double, 2> counts{};
  const auto add = [&](int64_t place, double step) {
    const size_t kind = place % 8 == 0 ? 0 : 1;
    // The root keeps one strong edge of the scene from deciding.
    sums[kind] += std::sqrt(std::abs(step));
    ++counts[kind];
  };
  for (int64_t y = 1; y < image.height; ++y) {
    for (int64_t x = 1; x < image.width; ++x) {
      add(region.left + x, image.at(y, x) - image.at(y, x - 1));
      add(region.top + y, image.at(y, x) - image.at(y - 1, x));
    }
  }
  return sums[0] / counts[0] / (sums[0] / counts[0] + sums[1] / counts[1]);
}

using Measures = std::array<double, measure_count>;

void measure_image(const ImageSet& set, int64_t index, Measures& measures) {
  Bitmap image = blank_bitmap(set.shape());
  set.read(index, image.pixels);
  const GreyImage seen(image);
  measures[sharpness] = sharpness_of(seen);
  measures[brightness] = seen.mean();
  const auto [files, row] = set.listed_row(index);
  // A named set or a pack no longer has its images as they were.
  if (files == nullptr || !files->cell(column::source, row).empty()) {
    return;
  }
  const std::shared_ptr<const ImageFile> file = files->open(row);
  ImageQuery query = files->query(row);
  const Region whole = query.region.value_or(whole_region(file->shape()));
  measures[image_area] = static_cast<double>(whole.height * whole.width);
  measures[image_aspect] = static_cast<double>(whole.width) / static_cast<double>(whole.height);
  query.region =
      overlap(whole, {whole.top + whole.height / 2 - 128, whole.left + whole.width / 2 - 128, 256, 256});
  measures[blockiness] = blockiness_of(GreyImage(file->read(query)), *query.region);
}

/// For each measure, its values among the sampled images that have one.
std::array<Numbers, measure_count> measure_sample(const ImageSet& set, int threads) {
  const int64_t count = std::min(set.size(), most_sampled_images);
  std::vector<Measures> images(count);
  for_each_index("Comparing main and side", count, threads, [&](int64_t look) {
    const int64_t first = look * set.size() / count;
    const int64_t index = first + Random(0, "shortcuts", look).below((look + 1) * set.size() / count - first);
    images[look].fill(NAN);
    try {
      measure_image(set, index, images[look]);
    } catch (const InputError&) {
      // It is reported when it is trained on.
      return;
    }
  });
  std::array<Numbers, measure_count> values;
  for (const Measures& image : images) {
    for (size_t measure = 0; measure < image.size(); ++measure) {
      if (std::isfinite(image[measure])) {
        values[measure].push_back(image[measure]);
      }
    }
  }
  return values;
}

bool is_beyond_chance(double auc, size_t main_count, size_t side_count) {
  const auto pairs = static_cast<double>(main_count * side_count);
  return auc - 0.5 >=
         least_evidence * std::sqrt(static_cast<double>(main_count + side_count + 1) / 12 / pairs);
}

/// Of one threshold, either way round. A half if chance could have given it, or if the sets hardly differ.
double telling_auc(const Numbers& main, const Numbers& side, double scale) {
  double wins = 0;
  for (const double ours : main) {
    for (const double theirs : side) {
      wins += ours > theirs ? 1 : ours == theirs ? 0.5 : 0;
    }
  }
  const double auc = 0.5 + std::abs(wins / static_cast<double>(main.size() * side.size()) - 0.5);
  const bool matters = std::abs(median(main) - median(side)) >= least_difference * scale;
  return matters && is_beyond_chance(auc, main.size(), side.size()) ? auc : 0.5;
}

/// One set may lie above the other, or on both sides of it, as slivers do of squares.
double separation_of(Numbers main, Numbers side) {
  if (main.empty() || side.empty()) {
    return 0.5;
  }
  Numbers all = main;
  all.insert(all.end(), side.begin(), side.end());
  const double middle = median(all);
  const double by_level = telling_auc(main, side, std::abs(middle));
  for (Numbers* values : {&main, &side}) {
    std::ranges::for_each(*values, [&](double& value) { value = std::abs(value - middle); });
  }
  return std::max(by_level, telling_auc(main, side, std::abs(middle)));
}

}  // namespace

std::string look_for_shortcuts(const DataSets& data, int threads) {
  const auto main_set = data.open_if_present("main");
  const auto side_set = data.has("side") ? data.open_if_present("side") : nullptr;
  if (main_set == nullptr || side_set == nullptr) {
    return "";
  }
  const std::array main = measure_sample(*main_set, threads);
  const std::array side = measure_sample(*side_set, threads);
  if (!is_beyond_chance(1, main[brightness].size(), side[brightness].size())) {
    return "there are too few images to test whether something simple tells main from side";
  }
  const std::array shortcuts{
      Shortcut{
          "size",
          {image_area, image_aspect},
          "cut the side images to the main images' sizes and shapes, as `boxes` and `masks` do by default"},
      Shortcut{"sharpness", {sharpness}, "take both sets from the same sources, at the same scale and focus"},
      Shortcut{
          "compression", {blockiness}, "save both sets from their originals in the same format and quality"},
      Shortcut{
          "brightness", {brightness}, "take both sets under the same light, and with as much black border"}};
  std::vector<std::string> found;
  std::vector<std::string> tested;
  for (const auto& [name, measures, advice] : shortcuts) {
    double auc = 0.5;
    for (const ImageMeasure measure : measures) {
      auc = std::max(auc, separation_of(main[measure], side[measure]));
    }
    if (!main[measures[0]].empty() && !side[measures[0]].empty()) {
      tested.emplace_back(name);
    }
    if (auc >= least_telling_auc) {
      found.emplace_back(name);
      warn_of_each({fmt::format(
          "main and side images can be told apart by their {} alone (AUC {:.2f}), so the encoder may learn "
          "that instead; unless it is the difference that you care about, {}",
          name, auc, advice)});
    }
  }
  return found.empty() ? "main and side cannot be told apart by any one of " + join(tested)
                       : "main and side can be told apart by " + join(found, " alone, and by ") + " alone";
}

}  // namespace sidelight
