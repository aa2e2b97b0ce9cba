#include "data/rows/row_set.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <map>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "data/rows/row_origins.hpp"
#include "data/rows/sample_scale.hpp"
#include "formats/gaps.hpp"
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
}

/// Among pictures, grey or RGB files that say how many of their 16 bits they use are pictures too.
void count_stated_depths_as_pictures(std::vector<Header>& headers) {
  const auto is_picture = [](const Header& header) { return header.shape.is_picture(); };
  const auto can_be_picture = [](const Header& header) {
    return header.shape.is_picture() ||
           (header.facts.bits > 0 && (header.shape.channels == 1 || header.shape.channels == 3));
  };
  if (std::ranges::any_of(headers, is_picture) && std::ranges::all_of(headers, can_be_picture)) {
    for (Header& header : headers) {
      header.shape.samples = DType::u8;
    }
  }
}

std::string alpha_note(const RowFiles& files, const Header& first) {
  const SampleRules& rules = files.rules();
  if (!first.facts.marks_alpha || rules.alpha_is_band || !rules.follows_tags ||
      !files.alpha_evidence().is_image()) {
    return "";
  }
  return first.facts.has_alpha ? fmt::format(
                                     "the files' last band is marked as alpha but holds an image, so it is a "
                                     "band; {}.alpha = \"drop\" leaves it out",
                                     rules.table)
                               : fmt::format(
                                     "the files' last band is marked as alpha and left out, but looks like "
                                     "an image; {}.alpha = \"band\" reads it",
                                     rules.table);
}

SampleRules rules_for(const DataSource& source, ImageShape shape) {
  SampleRules rules = source.samples;
  rules.wanted = shape;
  rules.picks_channels = !source.channels.is_empty();
  return rules;
}

class RowSet : public ImageSet {
 public:
  RowSet(const DataSource& source, ImageShape shape)
      : files_(source.rows(), rules_for(source, shape)),
        scale_(files_, [this](int64_t index) { return decode(index).image; }),
        origins_(source.rows()),
        shape_(shape),
        choice_(source.channels),
        mask_above_(source.mask_above),
        reads_mask_alpha_(source.reads_mask_alpha),
        framing_(source.framing),
        is_whole_(files_.size()) {
    number_classes();
  }

  /// One odd file is left to fail when it is read.
  void need_some_file_to_fit() const {
    std::string first_failure;
    for (const Header& header : files_.sample_headers(most_sampled_headers / 4)) {
      try {
        indices_to_read(header.path, header.shape, header.channel_names, header.facts);
        if (header.shape.samples == DType::f32 && shape_.samples != DType::f32) {
          decode_on_scale(header.row);
        }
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
    read_and_fill(index, pixels);
  }

  std::vector<uint8_t> gaps(int64_t index) const override {
    if (mask_above_ || is_whole_[index]) {
      return {};
    }
    std::vector<uint8_t> pixels(shape_.bytes());
    return read_and_fill(index, pixels);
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
  struct Decoded {
    std::shared_ptr<const ImageFile> file;
    Bitmap image;
    Gaps gaps;
    /// As they are in a pack.
    bool are_gaps_filled = false;
  };

  /// The channels that are in use, at the file's size and depth.
  Decoded decode(int64_t index) const {
    const std::shared_ptr<const ImageFile> file = files_.open(index);
    const Integers indices = indices_to_read(
        files_.path(index), file->shape(),
        choice_.is_empty() ? ChannelNames() : files_.channel_names(*file, index), file->facts());
    ImageQuery query = files_.query(index);
    query.least_height = shape_.height;
    query.least_width = shape_.width;
    Decoded read{file, file->read(query), file->gaps(query.item)};
    read.are_gaps_filled = !read.gaps.empty();
    if (!read.are_gaps_filled) {
      read.gaps = take_gaps(read.image, *file, query);
    }
    if (!read.gaps.empty() && !read.are_gaps_filled && !files_.rules().follows_tags) {
      throw InputError("{} holds NaN, which a run of Sidelight 1.0.0 does not read; replace it with numbers",
                       files_.path(index).string());
    }
    if (!indices.empty()) {
      const ImageShape all = read.image.shape;
      read.image = pick_channels(read.image, indices);
      if (!read.gaps.empty()) {
        read.gaps =
            pick_channels({{all.height, all.width, all.channels}, std::move(read.gaps)}, indices).pixels;
      }
    }
    return read;
  }

  Decoded decode_on_scale(int64_t index) const {
    Decoded read = decode(index);
    read.image = scale_.fit(std::move(read.image), *read.file, index);
    return read;
  }

  Gaps read_and_fill(int64_t index, std::span<uint8_t> pixels) const {
    Decoded read = decode_on_scale(index);
    const ImageShape own = read.image.shape;
    if (read.gaps.empty() || (read.are_gaps_filled && own == shape_)) {
      convert(read.image, shape_, pixels, framing_);
    } else {
      read.gaps = convert_around_gaps(std::move(read.image), std::move(read.gaps), shape_, pixels, framing_,
                                      [&] { return usual_means(own); });
    }
    is_whole_[index] = read.gaps.empty();
    return std::move(read.gaps);
  }

  /// For an image that lacks a channel altogether, the means of some others of its kind.
  Numbers usual_means(ImageShape kind) const {
    const std::scoped_lock held(means_lock_);
    Numbers& means = usual_means_[{kind.channels, kind.samples}];
    if (!means.empty()) {
      return means;
    }
    means.resize(kind.channels);
    Numbers counts(kind.channels);
    for (const Header& header : files_.sample_headers(most_sampled_headers)) {
      try {
        const Decoded read = decode_on_scale(header.row);
        const bool is_alike = read.image.shape.channels == kind.channels &&
                              (!shape_.is_picture() || read.image.shape.samples == kind.samples);
        const Numbers own = is_alike ? present_means(read.image, read.gaps) : Numbers();
        for (size_t channel = 0; channel < own.size(); ++channel) {
          means[channel] +=
              std::isnan(own[channel]) ? 0 : (own[channel] - means[channel]) / ++counts[channel];
        }
      } catch (const InputError&) {
        // Whoever reads that image reports it.
        continue;
      }
    }
    return means;
  }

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

  Integers indices_to_read(const fs::path& file, ImageShape stored, const ChannelNames& names,
                           const SampleFacts& facts) const {
    try {
      Integers indices = choose_channels(choice_, stored.channels, names);
      stored.channels = indices.empty() ? stored.channels : std::ssize(indices);
      need_convertible(stored, shape_);
      return indices;
    } catch (const InputError& reason) {
      const std::string hint = fmt::format(
          ". Its last band was left out as alpha; {}.alpha = \"band\" reads it", files_.rules().table);
      throw InputError("{} {}{}", file.string(), reason.what(),
                       facts.marks_alpha && !facts.has_alpha ? hint : "");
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
    Bitmap mask = read_mask(file, mask_above_, reads_mask_alpha_);
    const Region region = query.region.value_or(whole_region(mask.shape));
    return crop(std::move(mask), region);
  }

  RowFiles files_;
  SampleScale scale_;
  RowOrigins origins_;
  ImageShape shape_;
  ChannelChoice choice_;
  std::optional<int64_t> mask_above_;
  bool reads_mask_alpha_;
  Framing framing_;
  /// True once an image has been read without gaps, so that asking for them costs nothing.
  mutable std::vector<std::atomic<bool>> is_whole_;
  mutable std::mutex means_lock_;
  mutable std::map<std::pair<int64_t, DType>, Numbers> usual_means_;
  std::vector<std::string> classes_;
  std::vector<int32_t> labels_;
};

}  // namespace

NaturalFormat natural_format(const DataSource& source) {
  const RowFiles files(source.rows(), source.samples);
  std::vector<Header> headers = files.sample_headers(most_sampled_headers);
  count_stated_depths_as_pictures(headers);
  std::map<int64_t, int64_t> counts;
  for (const Header& header : headers) {
    ++counts[kind_of(header)];
  }
  const int64_t kind = std::ranges::max_element(counts, {}, &decltype(counts)::value_type::second)->first;
  const Header& first = *std::ranges::find(headers, kind, kind_of);

  NaturalFormat format{suitable_size(headers), first.shape.channels, first.channel_names};
  format.alpha_note = alpha_note(files, first);
  Numbers aspects;
  for (const Header& header : headers) {
    fs::path& example = header.shape.is_picture() ? format.picture : format.deep_file;
    example =
        example.empty() && (header.shape.is_picture() || header.facts.bits == 0) ? header.path : example;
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
