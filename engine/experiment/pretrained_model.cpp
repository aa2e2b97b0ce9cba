#include "experiment/pretrained_model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "formats/safetensors.hpp"
#include "formats/torch_file.hpp"
#include "manifest/option_check.hpp"
#include "weights/model_config.hpp"

namespace sidelight {
namespace {

/// The values of a config or of a file's metadata, with the file that they came from.
struct Description {
  fs::path file;
  Attributes values;

  /// A single number counts as a list of one.
  Numbers numbers(const std::string& key) const {
    if (const auto found = values.find(key); found != values.end()) {
      if (const std::optional<sl::Value> number = convert_to_kind(found->second, SL_NUMBER)) {
        return {number->as<double>()};
      }
      const std::optional<sl::Value> list = convert_to_kind(found->second, SL_NUMBERS);
      if (list && !list->as<Numbers>().empty()) {
        return list->as<Numbers>();
      }
    }
    throw InputError("{} needs `{}` as a number or a list of numbers", file.string(), key);
  }

  bool is_off(const std::string& key) const { return values.contains(key) && values.at(key) == false; }

  /// From one side, a list that ends with the height and the width, or a table of sides.
  std::optional<Integers> size(const std::string& key) const {
    Numbers sides;
    for (const std::string& name : {key, key + ".height", key + ".width", key + ".shortest_edge"}) {
      if (values.contains(name)) {
        std::ranges::copy(numbers(name), std::back_inserter(sides));
      }
    }
    if (sides.empty()) {
      return std::nullopt;
    }
    if (std::ranges::any_of(sides, [](double side) { return side < 1 || side > 8192; })) {
      throw InputError("{} needs `{}` to be from 1 to 8192 pixels", file.string(), key);
    }
    return Integers{std::llround(sides[std::max<size_t>(sides.size(), 2) - 2]), std::llround(sides.back())};
  }

  ChannelStatistics statistics(const std::string& mean_key, const std::string& deviation_key) const {
    ChannelStatistics found{numbers(mean_key), numbers(deviation_key)};
    const auto is_finite = [](double number) { return std::isfinite(number); };
    if (found.mean.size() != found.deviation.size() || !std::ranges::all_of(found.mean, is_finite) ||
        !std::ranges::all_of(found.deviation, is_finite) || std::ranges::min(found.deviation) <= 0) {
      throw InputError("{} needs `{}` and `{}` to be finite and of one length, and the second above 0",
                       file.string(), mean_key, deviation_key);
    }
    return found;
  }
};

/// The entries that write_encoder leaves, each a TOML value.
Description describe_own_file(const fs::path& file, const Metadata& metadata) {
  Description description{file};
  const std::set<std::string> of_input{"mean", "std", "low", "high", "size", "resize", "channels"};
  for (const auto& [key, text] : metadata) {
    if (of_input.contains(key) || table_of(key) == "encoder") {
      const std::string place = fmt::format("the metadata '{}' of {}", key, file.string());
      if (const auto value = parse_manifest("value = " + text, place).entries.at("value").value) {
        description.values.emplace(key, *value);
      }
    }
  }
  return description;
}

/// transformers multiplies bytes by a factor and then standardises. The result is for pixels in [0, 1].
ChannelStatistics preprocessor_statistics(const Description& preprocessor) {
  ChannelStatistics statistics = preprocessor.is_off("do_normalize")
                                     ? ChannelStatistics{{0}, {1}}
                                     : preprocessor.statistics("image_mean", "image_std");
  double white = 1;
  if (preprocessor.is_off("do_rescale")) {
    white = 255;
  } else if (preprocessor.values.contains("rescale_factor")) {
    white = 255 * preprocessor.numbers("rescale_factor")[0];
  }
  if (white <= 0) {
    throw InputError("{} needs `rescale_factor` to be above 0", preprocessor.file.string());
  }
  for (size_t channel = 0; channel < statistics.mean.size(); ++channel) {
    statistics.mean[channel] /= white;
    statistics.deviation[channel] /= white;
  }
  return statistics;
}

std::optional<ChannelStatistics> find_normalisation(const Description& model,
                                                    const Description& preprocessor) {
  for (const std::string prefix : {"pretrained_cfg.", ""}) {
    if (model.values.contains(prefix + "mean") || model.values.contains(prefix + "std")) {
      return model.statistics(prefix + "mean", prefix + "std");
    }
  }
  return preprocessor.file.empty() ? std::nullopt : std::optional(preprocessor_statistics(preprocessor));
}

/// Those for another number of bands than a picture has, or with a mean beyond a byte's values, are of
/// measurements.
std::optional<ChannelStatistics> as_band_statistics(ChannelStatistics statistics, bool is_of_preprocessor) {
  for (size_t band = 0; is_of_preprocessor && band < statistics.mean.size(); ++band) {
    statistics.mean[band] *= 255;
    statistics.deviation[band] *= 255;
  }
  const size_t bands = statistics.mean.size();
  const bool fit_pictures = (bands == 1 || bands == 3) && std::ranges::min(statistics.mean) >= 0 &&
                            std::ranges::max(statistics.mean) <= 255;
  return fit_pictures ? std::nullopt : std::optional(statistics);
}

/// transformers resizes and then perhaps crops, so the crop comes first here.
std::optional<Integers> find_input_size(const Description& model, const Description& preprocessor) {
  std::optional<Integers> size;
  if (!preprocessor.is_off("do_center_crop")) {
    size = preprocessor.size("crop_size");
  }
  size = size ? size : preprocessor.size("size");
  for (const char* key : {"pretrained_cfg.input_size", "input_size", "size", "image_size"}) {
    size = size ? size : model.size(key);
  }
  return size;
}

/// What only a run's own file says of its channels: where it clipped them, and their names.
void add_channels(const Description& own, PretrainedModel& model) {
  const size_t channels = model.normalisation ? model.normalisation->mean.size() : 0;
  if (model.normalisation && (own.values.contains("low") || own.values.contains("high"))) {
    const Numbers low = own.numbers("low");
    const Numbers high = own.numbers("high");
    const auto is_range = [](double from, double to) { return from <= to && std::isfinite(to - from); };
    if (low.size() != channels || !std::ranges::equal(low, high, is_range)) {
      throw InputError("{} needs `low` and `high` to be a finite range for each channel", own.file.string());
    }
    model.normalisation->low = low;
    model.normalisation->high = high;
  }
  if (const auto names = own.values.find("channels"); names != own.values.end()) {
    if (names->second.kind() != SL_TEXTS || names->second.as<sl::Texts>().list().size() != channels) {
      throw InputError("{} needs `channels` to have a name for each mean", own.file.string());
    }
    model.channel_names = names->second.as<sl::Texts>().list();
  }
}

using ReadTensor = std::function<HostTensor(const std::string& name)>;

/// Adds a file's tensors to the weights and its metadata to `metadata`, and returns what reads each tensor.
std::map<std::string, ReadTensor> add_tensors(const fs::path& file, StoredWeights& weights,
                                              Metadata& metadata) {
  std::map<std::string, Shape> shapes;
  ReadTensor read;
  if (is_torch_file(file)) {
    const auto reader = std::make_shared<const TorchFile>(file);
    shapes = reader->shapes();
    read = std::bind_front(&TorchFile::read, reader);
  } else {
    const auto reader = std::make_shared<const SafetensorsReader>(file);
    for (const auto& [name, type] : reader->types()) {
      shapes[name] = type.shape;
    }
    metadata.insert(reader->metadata().begin(), reader->metadata().end());
    read = std::bind_front(&SafetensorsReader::read, reader);
  }
  std::map<std::string, ReadTensor> readers;
  for (const auto& [name, shape] : shapes) {
    if (!weights.shapes.emplace(name, shape).second) {
      throw InputError("{} has {}, which another shard has too; restore the model's files", file.string(),
                       name);
    }
    readers[name] = read;
  }
  return readers;
}

StoredWeights open_shards(const std::vector<fs::path>& files, Metadata& metadata) {
  StoredWeights weights{.file = (files.size() == 1 ? files[0] : files[0].parent_path()).string()};
  const auto readers = std::make_shared<std::map<std::string, ReadTensor>>();
  for (const fs::path& file : files) {
    readers->merge(add_tensors(file, weights, metadata));
  }
  weights.read = [readers, file = weights.file](const std::string& name) {
    HostTensor tensor = readers->at(name)(name);
    if (!is_float(tensor.type().dtype) || !tensor.is_finite()) {
      throw InputError("{} must hold finite floating-point numbers in {}; use other weights", file, name);
    }
    return tensor;
  };
  return weights;
}

}  // namespace

PretrainedModel read_pretrained_model(const std::vector<fs::path>& files,
                                      const FindCompanion& find_companion) {
  Metadata metadata;
  PretrainedModel model{.weights = open_shards(files, metadata)};
  Description description;
  Description preprocessor;
  const bool is_own = metadata.contains("format_version") && metadata.contains("step");
  if (is_own) {
    description = describe_own_file(files[0], metadata);
  } else if (const std::optional<fs::path> config = find_companion("config.json")) {
    description = {*config, read_model_config(*config)};
  }
  // A config with statistics is timm's, which has no preprocessor file, so the hub is not asked for one.
  const bool has_statistics =
      description.values.contains("mean") || description.values.contains("pretrained_cfg.mean");
  if (const auto companion = has_statistics ? std::nullopt : find_companion("preprocessor_config.json")) {
    preprocessor = {*companion, read_model_config(*companion)};
  }
  model.weights.settings = description.values;
  model.normalisation = find_normalisation(description, preprocessor);
  model.is_for_measurements = metadata.contains("measurements");
  if (!is_own && model.normalisation) {
    model.band_statistics = as_band_statistics(*model.normalisation, !has_statistics);
  }
  model.input_size = find_input_size(description, preprocessor);
  if (is_own) {
    add_channels(description, model);
    if (const auto found = description.values.find("resize");
        found != description.values.end() && found->second.kind() == SL_TEXT) {
      model.resize = found->second.as<std::string>();
    }
  }
  return model;
}

}  // namespace sidelight
