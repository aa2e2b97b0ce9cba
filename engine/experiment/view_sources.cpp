#include "experiment/view_sources.hpp"

#include <algorithm>
#include <cmath>

namespace sidelight {
namespace {

// These do not follow the machine's memory or `train.cache_mib`, which may change when a run resumes.
constexpr double most_source_batch_bytes = 256 << 20;
constexpr double usual_cache_bytes = 2048.0 * (1 << 20);
/// Beyond this, detail is not worth decoding each file in every epoch.
constexpr double scale_worth_streaming = 2;

double length_ratio(int64_t length, int64_t other) {
  return static_cast<double>(length) / static_cast<double>(other);
}

std::optional<double> read_source_scale(Settings& settings) {
  const sl::Value scale =
      settings.read("views.source_scale", "auto",
                    {.limits = {{"or_number", true}, {"min", 1}, {"max", 16}},
                     .help = "Crops are cut from images of this many times `data.main.size`. \"auto\" "
                             "follows the files and the smallest crop"});
  return scale.kind() == SL_NUMBER ? std::optional(scale.as<double>()) : std::nullopt;
}

}  // namespace

ViewSources::ViewSources(Settings& settings, const DataSets& data,
                         const std::optional<Components>& components, const std::vector<View>& views,
                         int64_t batch_rows)
    : data_(data),
      components_(components),
      views_(views),
      batch_rows_(batch_rows),
      trains_(settings.find("method") != nullptr),
      scale_(read_source_scale(settings)) {}

double ViewSources::scale() const {
  if (!scale_) {
    scale_ = choose_scale();
  }
  return *scale_;
}

std::shared_ptr<const ImageSet> ViewSources::open(const std::string& set) const {
  return are_enlarged() ? data_.open_at(set, at("")) : data_.open(set);
}

const SourceShapes& ViewSources::shapes() const {
  if (shapes_.empty()) {
    ImageShape whole = data_.shape();
    whole.height = std::llround(scale() * static_cast<double>(whole.height));
    whole.width = std::llround(scale() * static_cast<double>(whole.width));
    shapes_ = source_shapes(whole, components_);
  }
  return shapes_;
}

/// With that, the smallest crop of any view has as many pixels as the view.
double ViewSources::scale_for_crops() const {
  const SourceShapes sources = source_shapes(data_.shape(), components_);
  double scale = 1;
  for (const View& view : views_) {
    const ImageShape source = sources.at(view.component);
    const double share = view.crop == CropMode::none ? 1 : view.crop_scale[0];
    const double side_share = view.crop == CropMode::area ? std::sqrt(share) : share;
    scale = std::max({scale, length_ratio(view.height, source.height) / side_share,
                      length_ratio(view.width, source.width) / side_share});
  }
  return scale;
}

/// With that, the main set's files keep all their pixels.
double ViewSources::scale_of_files() const {
  const std::optional<NaturalFormat> files = data_.look_at_files("main");
  if (!files) {
    return 1;
  }
  const ImageShape size = data_.shape();
  const Region frame = frame_of(files->large_file, size, data_.framing());
  return std::max(length_ratio(frame.height, size.height), length_ratio(frame.width, size.width));
}

double ViewSources::choose_scale() const {
  const double wanted = trains_ ? scale_for_crops() : 1;
  const double files = wanted > 1 ? scale_of_files() : 1;
  if (files <= 1) {
    return 1;
  }
  // Files that are a little larger than is needed stay as they are, since each resize blurs.
  double scale = files < 1.25 * wanted ? files : wanted;

  double row_bytes = 0;
  for (const auto& [component, shape] : source_shapes(data_.shape(), components_)) {
    row_bytes += static_cast<double>(shape.bytes());
  }
  scale = std::min(
      {scale, 16.0, std::sqrt(most_source_batch_bytes / (row_bytes * static_cast<double>(batch_rows_)))});

  // The cache holds the set at `data.main.size` too, for evaluations. The rest is for rounding.
  const auto set_bytes = static_cast<double>(data_.open("main")->size() * data_.shape().bytes());
  const double fitting = 0.98 * std::sqrt(std::max(usual_cache_bytes / set_bytes - 1, 0.0));
  return std::max(fitting >= scale_worth_streaming ? std::min(scale, fitting) : scale, 1.0);
}

SourceShapes source_shapes(ImageShape whole, const std::optional<Components>& components) {
  SourceShapes shapes{{"", whole}};
  if (components) {
    for (const Component& component : components->list()) {
      const Region region = components->region_in(whole, component);
      shapes[component.name] = {region.height, region.width, component.shape.channels,
                                component.shape.samples};
    }
  }
  return shapes;
}

}  // namespace sidelight
