#include "experiment/starting_weights.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "experiment/migration.hpp"
#include "experiment/model_files.hpp"
#include "fetch/hub.hpp"
#include "manifest/path_setting.hpp"
#include "weights/channel_adaptation.hpp"

namespace sidelight {
namespace {

constexpr const char* weights_key = "encoder.weights";
constexpr const char* revision_key = "encoder.revision";

/// For each of the names, 0, 1 or 2 if it is that of the red, green or blue band, and else -1. Empty unless
/// each of those three is there once.
Integers colours_of_bands(const ChannelNames& names) {
  // Sentinel-2 writes its numbers with two digits. Other satellites number their bands in other ways.
  const std::array<std::set<std::string>, 3> spellings{
      {{"red", "r", "b04"}, {"green", "g", "b03"}, {"blue", "b", "b02"}}};
  Integers colours(names.size(), -1);
  for (int64_t colour = 0; colour < 3; ++colour) {
    for (size_t band = 0; band < names.size(); ++band) {
      colours[band] = spellings.at(colour).contains(lower_case(names[band])) ? colour : colours[band];
    }
    if (std::ranges::count(colours, colour) != 1) {
      return {};
    }
  }
  return colours;
}

/// Drops the revision if a later file or --set has named other weights.
void discard_stale_revision(Settings& settings) {
  const ManifestEntry* weights = settings.find(weights_key);
  const ManifestEntry* revision = settings.find(revision_key);
  if (weights != nullptr && revision != nullptr && revision->layer < weights->layer) {
    settings.discard(revision_key);
  }
}

/// An absolute path whose last part is not resolved. In the hub's cache that part is a link to a blob,
/// and the config lies beside the link.
fs::path local_path(const ManifestEntry& entry, const std::string& text) {
  const fs::path path = fs::absolute(entry.folder / expand_home(text));
  std::error_code error;
  const fs::path folder = fs::weakly_canonical(path.parent_path(), error);
  return error ? path : folder / path.filename();
}

}  // namespace

StartingWeights::StartingWeights(Settings& settings, WeightsUse use) {
  discard_stale_revision(settings);
  settings.declare(revision_key);
  settings.get_if_given<std::string>(
      weights_prefix_key, "",
      {"Where the encoder is among the weights' tensors, such as \"teacher.backbone\"",
       "found by their names"});
  const ManifestEntry* entry = settings.find(weights_key);
  std::string name = settings
                         .get_if_given<std::string>(weights_key, "",
                                                    {"A safetensors or PyTorch file, a model's or a "
                                                     "run's folder, or a model on the Hugging Face hub",
                                                     "none"})
                         .value_or("");
  if (name.empty()) {
    for (const char* key : {revision_key, weights_prefix_key}) {
      if (settings.find(key) != nullptr) {
        settings.refuse(key, "means nothing without encoder.weights; remove it");
      }
    }
    return;
  }
  if (std::error_code error; entry != nullptr && !fs::exists(name, error)) {
    name = moved_with_run(*entry, name).value_or(name);
    settings.record(weights_key, name);
  }
  auto revision = settings.get<std::string>(
      revision_key, "", {"The model's commit, or the file's SHA-256. A run writes it", "the newest"});
  if (use == WeightsUse::none) {
    return;
  }

  const fs::path path = local_path(*entry, name);
  if (name.find('\0') != std::string::npos || !is_writable_text(path.string())) {
    settings.refuse(weights_key, "is not a path that a run's manifest can hold; rename it in UTF-8");
  }
  const bool is_on_hub = is_hub_name(name) && !names_weights_file(name) && !fs::exists(path);
  try {
    model_ = is_on_hub ? open_hub_model(name, revision) : open_local_model(path, revision);
  } catch (const MissingWeights& reason) {
    if (use != WeightsUse::if_available) {
      const std::string advice = fmt::format(
          ". On a machine with a network, run `hf download {} --local-dir FOLDER`; then copy that folder "
          "here, and name it as the weights",
          name);
      settings.refuse(weights_key,
                      fmt::format("is not available: {}{}", reason.what(), is_on_hub ? advice : ""));
    }
    absence_ = reason.what();
  } catch (const InputError& reason) {
    const std::string reading = is_on_hub ? "is no path that exists, and as a model's name it " : "";
    settings.refuse(weights_key, fmt::format("{}cannot be used: {}", reading, reason.what()));
  }
  settings.record(weights_key, is_on_hub ? name : path.string());
  settings.record(revision_key, revision);
  // The first release measured the bands of any published weights.
  if (model_ && model_->band_statistics && release_of(settings.manifest()) != first_release) {
    model_->normalisation = model_->band_statistics;
    model_->is_for_measurements = true;
  }
  if (model_ && !model_->resize.empty()) {
    settings.suggest("data.main.resize", model_->resize);
  }
}

const StoredWeights* StartingWeights::fit_to(const Settings& settings, const ChannelNames& names) {
  if (!model_) {
    return nullptr;
  }
  const ChannelNames& own = model_->channel_names;
  // The first release did not match channels by name, and its runs must keep their starting weights.
  const bool is_in_order = release_of(settings.manifest()) == first_release;
  const bool has_rgb_stem = std::ranges::any_of(model_->weights.shapes, [](const auto& named) {
    return named.second.size() == 4 && named.second[1] == 3;
  });
  if (const Integers colours = colours_of_bands(names); own.empty() && !is_in_order && has_rgb_stem &&
                                                        !model_->is_for_measurements && !colours.empty() &&
                                                        colours != Integers{0, 1, 2}) {
    channel_note_ =
        "encoder.weights are for RGB, and keep those filters on the main set's red, green and blue bands";
    model_->weights.channel_order = colours;
  }
  if (own.empty() || own == names || is_in_order || stand_for_indices(own)) {
    return &model_->weights;
  }
  if (names.empty() || stand_for_indices(names)) {
    channel_note_ = fmt::format(
        "encoder.weights are for the channels {}, and the main set names none, so they are taken in that "
        "order; "
        "give it `channel_names` if they are in another",
        join(own));
    return &model_->weights;
  }
  Integers order;
  try {
    order = find_channels(names, own);
  } catch (const InputError&) {
    order.clear();
  }
  if (order.size() != own.size()) {
    settings.refuse(weights_key,
                    fmt::format("are for the channels {}, but the main set has {}; choose them with "
                                "data.main.channels, or call the files' own so with data.main.channel_names",
                                join(own), join(names)));
  }
  if (!std::ranges::is_sorted(order)) {
    channel_note_ = fmt::format(
        "encoder.weights are for the channels {}, which are matched with the main set's by name", join(own));
    model_->weights.channel_order = order;
  }
  return &model_->weights;
}

std::optional<ChannelStatistics> StartingWeights::normalisation(ImageShape shape) const {
  const int64_t channels = shape.channels;
  if (!model_ || !know(shape)) {
    return std::nullopt;
  }
  const ChannelStatistics imagenet{{0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}};
  const ChannelStatistics stored = model_->normalisation.value_or(imagenet);
  const Integers& order = model_->weights.channel_order;
  const auto fitted = [&](const Numbers& statistic) {
    return order.size() != statistic.size() ? adapt_statistic(statistic, channels)
                                            : reorder_channels(statistic, order);
  };
  return ChannelStatistics{fitted(stored.mean), fitted(stored.deviation), fitted(stored.low),
                           fitted(stored.high)};
}

void keep_revision(Manifest& manifest, const Manifest& earlier) {
  for (const char* table : {"encoder", "teacher"}) {
    const auto weights = manifest.entries.find(key_in(table, "weights"));
    const std::string key = key_in(table, "revision");
    if (weights == manifest.entries.end() || !earlier.entries.contains(weights->first) ||
        !earlier.entries.contains(key) || weights->second.value != earlier.entries.at(weights->first).value) {
      continue;
    }
    const auto given = manifest.entries.find(key);
    if (given == manifest.entries.end() || given->second.layer < weights->second.layer) {
      manifest.entries[key] = earlier.entries.at(key);
      manifest.entries[key].layer = weights->second.layer;
    }
  }
}

}  // namespace sidelight
