#include "data/rows/row_set.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "data/rows/row_origins.hpp"
#include "formats/mask.hpp"

namespace sidelight {
namespace {

using Header = RowFiles::Header;

constexpr int64_t most_sampled_headers = 64;
constexpr int64_t longest_kept_side = 256;
constexpr int64_t longest_chosen_side = 224;

ImageShape suitable_size(std::vector<Header> headers) {
  const auto size = [](const Header& header) {
    return ImageShape{header.shape.height, header.shape.width, 1};
  };
  const ImageShape first = size(headers.front());
  if (std::ranges::count(headers, first, size) == std::ssize(headers) &&
      std::max(first.height, first.width) <= longest_kept_side) {
    return first;
  }
  std::ranges::sort(headers, {}, [&](const Header& header) { return size(header).values(); });
  const auto area = static_cast<double>(size(headers[headers.size() / 2]).values());
  const int64_t side = std::min<int64_t>(std::llround(std::sqrt(area)), longest_chosen_side);
  return {side, side, 1};
}

/// 0 for pictures, so that they win a tie; for measurements, the channels.
int64_t kind_of(const Header& header) {
  return header.shape.is_picture() ? 0 : header.shape.channels;
}

/// Throws InputError with a sentence that starts after the file's name.
void need_convertible(ImageShape stored, ImageShape wanted) {
  const bool is_grey_or_rgb = stored.channels == 1 || stored.channels == 3;
  if (wanted.is_picture() ? !is_grey_or_rgb : stored.channels != wanted.channels) {
    throw InputError("has {} channels, but the run's images have {}; pick as many with its set's `channels`",
                     stored.channels, wanted.channels);
  }
  if (stored.samples == DType::f32 && wanted.samples != DType::f32) {
    throw InputError(
        "has samples that {0} cannot hold, and the run's images are {1}-bit; convert it to uint{1} on their "
        "scale, or set data.main.samples = \"f32\" in a new run",
        name_of(wanted.samples), wanted.samples == DType::u8 ? 8 : 16);
  }
}

class RowSet : public ImageSet {
 public:
  RowSet(const DataSource& source, ImageShape shape)
      : files_(source.rows()),
        origins_(source.rows()),
        shape_(shape),
        choice_(source.channels),
        mask_above_(source.mask_above),
        reads_mask_alpha_(source.reads_mask_alpha),
        framing_(source.framing) {
    number_classes();
  }

  /// One odd file is left to fail when it is read.
  void need_some_file_to_fit() const {
    std::string first_failure;
    for (const Header& header : files_.sample_headers(most_sampled_headers / 4)) {
      try {
        indices_to_read(header.path, header.shape, header.channel_names);
        return;
      } catch (const InputError& error) {
        first_failure = first_failure.empty() ? error.what() : first_failure;
      }
    }
    throw InputError("{}", first_failure);
  }

  int64_t size() const override { return files_.size(); }
  ImageShape shape() const override { return shape_; }
  const std::vector<std::string>& classes() const override { return classes_; }
  int64_t label(int64_t index) const override { return labels_[index]; }
  bool is_multi_label() const override { return files_.rows().table.find(column::labels) != nullptr; }

  std::vector<std::string> labels(int64_t index) const override {
    return is_multi_label() ? split(files_.cell(column::labels, index), label_separator)
                            : ImageSet::labels(index);
  }

  std::string group(int64_t index) const override { return std::string(files_.cell(column::group, index)); }

  void read(int64_t index, std::span<uint8_t> pixels) const override {
    if (mask_above_) {
      convert(read_mask_of(index), shape_, pixels, framing_);
      return;
    }
    const std::shared_ptr<const ImageFile> file = files_.open(index);
    const Integers indices =
        indices_to_read(files_.path(index), file->shape(),
                        choice_.is_empty() ? ChannelNames() : files_.channel_names(*file, index));
    ImageQuery query = files_.query(index);
    query.least_height = shape_.height;
    query.least_width = shape_.width;
    const Bitmap image = file->read(query);
    if (indices.empty()) {
      convert(image, shape_, pixels, framing_);
    } else {
      convert(pick_channels(image, indices), shape_, pixels, framing_);
    }
  }

  std::string name(int64_t index) const override {
    const std::string_view given = files_.cell(column::name, index);
    return std::string(given.empty() ? files_.cell(column::path, index) : given);
  }

  std::string id(int64_t index) const override {
    const std::string_view given = files_.cell(column::id, index);
    return given.empty() ? std::to_string(index) : std::string(given);
  }

  Origin origin(int64_t index) const override { return origins_[index]; }
  ListedRow listed_row(int64_t index) const override { return {&files_, index}; }

 private:
  void number_classes() {
    std::map<std::string_view, int32_t> numbers;
    for (int64_t row = 0; row < size(); ++row) {
      numbers.emplace(files_.cell(column::label, row), 0);
    }
    for (auto& [name, number] : numbers) {
      number = name.empty() ? -1 : static_cast<int32_t>(classes_.size());
      if (!name.empty()) {
        classes_.emplace_back(name);
      }
    }
    labels_.resize(size());
    for (int64_t row = 0; row < size(); ++row) {
      labels_[row] = numbers.at(files_.cell(column::label, row));
    }
  }

  Integers indices_to_read(const fs::path& file, ImageShape stored, const ChannelNames& names) const {
    try {
      Integers indices = choose_channels(choice_, stored.channels, names);
      stored.channels = indices.empty() ? stored.channels : std::ssize(indices);
      need_convertible(stored, shape_);
      return indices;
    } catch (const InputError& reason) {
      throw InputError("{} {}", file.string(), reason.what());
    }
  }

  Bitmap read_mask_of(int64_t index) const {
    const ImageQuery query = files_.query(index);
    const fs::path file = files_.path(index);
    // A PNG file is decoded whole in any case, unlike a slide.
    const bool is_read_whole =
        !query.region || (reads_mask_alpha_ && lower_case(file.extension().string()) == ".png");
    if (!is_read_whole || !files_.cell(column::item, index).empty()) {
      return threshold(files_.open(index)->read(query), *mask_above_);
    }
    Bitmap mask = read_mask(file, *mask_above_, reads_mask_alpha_);
    const Region region = query.region.value_or(whole_region(mask.shape));
    return crop(std::move(mask), region);
  }

  RowFiles files_;
  RowOrigins origins_;
  ImageShape shape_;
  ChannelChoice choice_;
  std::optional<int64_t> mask_above_;
  bool reads_mask_alpha_;
  Framing framing_;
  std::vector<std::string> classes_;
  std::vector<int32_t> labels_;
};

}  // namespace

NaturalFormat natural_format(const DataSource& source) {
  const std::vector<Header> headers = RowFiles(source.rows()).sample_headers(most_sampled_headers);
  std::map<int64_t, int64_t> counts;
  for (const Header& header : headers) {
    ++counts[kind_of(header)];
  }
  const int64_t kind = std::ranges::max_element(counts, {}, &decltype(counts)::value_type::second)->first;
  const Header& first = *std::ranges::find(headers, kind, kind_of);

  NaturalFormat format{suitable_size(headers), first.shape.channels, first.channel_names};
  Numbers aspects;
  for (const Header& header : headers) {
    aspects.push_back(static_cast<double>(header.shape.width) / static_cast<double>(header.shape.height));
  }
  std::ranges::sort(aspects);
  // Images of many shapes are least distorted as squares.
  format.aspect = std::clamp(1.0, aspects[aspects.size() / 4], aspects[aspects.size() * 3 / 4]);
  for (const auto side : {&ImageShape::height, &ImageShape::width}) {
    Integers lengths;
    for (const Header& header : headers) {
      lengths.push_back(header.shape.*side);
    }
    std::ranges::sort(lengths);
    format.large_file.*side = lengths[lengths.size() * 3 / 4];
  }
  format.shape.channels = kind == 0 ? 3 : kind;
  if (kind != 0) {
    const bool has_floats =
        std::ranges::any_of(headers, [](const Header& header) { return header.shape.samples == DType::f32; });
    format.shape.samples = has_floats ? DType::f32 : DType::u16;
    format.has_stray_pictures = counts.contains(0);
  }
  return format;
}

std::shared_ptr<const ImageSet> open_rows(const DataSource& source, ImageShape shape) {
  const auto set = std::make_shared<RowSet>(source, shape);
  if (!source.mask_above) {
    set->need_some_file_to_fit();
  }
  return set;
}

ImageShape stored_shape(const ImageSet& images, int64_t index) {
  const auto [files, row] = images.listed_row(index);
  if (files == nullptr) {
    return images.shape();
  }
  const Region area = files->query(row).region.value_or(whole_region(files->open(row)->shape()));
  return {area.height, area.width, images.shape().channels, images.shape().samples};
}

}  // namespace sidelight
