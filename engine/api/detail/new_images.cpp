#include "api/detail/new_images.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "api/detail/manifests.hpp"
#include "base/path_pattern.hpp"
#include "base/text.hpp"
#include "data/catalogue/named_sets.hpp"
#include "data/video/video_files.hpp"
#include "experiment/migration.hpp"
#include "experiment/source_settings.hpp"

namespace sidelight {
namespace {

/// Each is KEY=VALUE, with a key of one set's table.
using Keys = std::vector<std::string>;

constexpr const char* new_set = "images";

Keys in_table(const std::string& set, Keys keys) {
  for (std::string& key : keys) {
    key.insert(0, "data." + set + ".");
  }
  return keys;
}

const sl::Value* main_value(const Manifest& stored, const std::string& name) {
  const auto found = stored.entries.find("data.main." + name);
  return found != stored.entries.end() && found->second.value ? &*found->second.value : nullptr;
}

Keys with_main_key(Keys keys, const Manifest& stored, const std::string& name) {
  if (const sl::Value* value = main_value(stored, name)) {
    keys.push_back(name + "=" + format_value(*value));
  }
  return keys;
}

/// Nothing if the path cannot be read with those keys.
std::optional<NaturalFormat> format_with(const Manifest& stored, const fs::path& path, const Keys& keys) {
  try {
    Manifest manifest = manifest_at(path, in_table("main", keys));
    manifest.given_images = stored.given_images;
    Settings settings(std::move(manifest));
    return natural_format(read_source(settings, "data.main"));
  } catch (const InputError&) {
    return std::nullopt;
  }
}

/// The main set's keys that decide what becomes of a file's pixels.
Keys keys_from_main(const Manifest& stored, const fs::path& path) {
  const Keys window = with_main_key({}, stored, "window");
  if (holds_videos(path)) {
    return with_main_key(with_main_key(window, stored, "fps"), stored, "border");
  }
  Keys keys = with_main_key(window, stored, "axes");
  std::optional<NaturalFormat> files = format_with(stored, path, keys);
  if (!files && keys != window) {
    keys = window;
    files = format_with(stored, path, keys);
  }
  if (files && !files->channel_names.empty()) {
    return keys;
  }
  // Files that do not name their channels are taken to have them as the main set's files did.
  const sl::Value* names = main_value(stored, "channel_names");
  if (files && names != nullptr && names->kind() == SL_TEXTS &&
      std::ssize(names->as<sl::Texts>().list()) == files->file_channels) {
    return with_main_key(keys, stored, "channel_names");
  }
  const Keys layout = with_main_key(window, stored, "layout");
  const std::optional<NaturalFormat> laid_out =
      layout == window ? std::nullopt : format_with(stored, path, layout);
  return laid_out && !laid_out->channel_names.empty() ? layout : keys;
}

Keys keys_of_named_set(const std::string& images, const std::vector<std::string>& run_sets) {
  for (const std::string& dataset : named_set_names()) {
    for (const std::string split : {"train", "test"}) {
      if (images == fmt::format("{}:{}", dataset, split) || images == dataset) {
        return {"dataset=" + dataset, "split=" + split};
      }
    }
  }
  throw InputError(
      "'{}' is neither a path that exists, nor a set of this run ({}), nor a named set ({}, each "
      "with an optional :train or :test)",
      images, join(run_sets), join(named_set_names()));
}

/// Also gives the name of the set.
Manifest manifest_with(const Manifest& stored, const ImageSource& source, std::string& set) {
  const auto& [images, overrides, given] = source;
  const std::vector<std::string> run_sets = Settings(stored).tables_in("data");
  Manifest manifest = stored;
  Keys keys;
  if (given) {
    const std::string path = fmt::format("{}{}", given_images_prefix, new_set);
    manifest.given_images[path] = given;
    keys = keys_from_main(manifest, path);
    keys.insert(keys.begin(), "path=" + path);
  } else if (fs::exists(images) || is_pattern(images)) {
    keys = keys_from_main(stored, images);
    keys.insert(keys.begin(), "path=" + path_as_value(images));
  } else if (std::ranges::count(run_sets, images) > 0) {
    set = images;
  } else {
    keys = keys_of_named_set(images, run_sets);
  }

  std::vector<std::string> all = in_table(set, keys);
  for (const std::string& argument : overrides) {
    if (set == "main" || !argument.starts_with("data." + set + ".")) {
      throw InputError(
          "--set {}: this command takes only keys that describe its images, which are data.{} when IMAGES is "
          "a path",
          argument, new_set);
    }
    all.push_back(argument);
  }
  apply_overrides(manifest, all);
  if (given) {
    manifest.entries.at("data." + set + ".path").origin = "the given images";
  }
  if (!keys.empty()) {
    // In case the run has a set of that name.
    std::erase_if(manifest.entries, [&](const auto& named) {
      return named.first.starts_with("data." + set + ".") && !named.second.is_table &&
             named.second.layer == 0;
    });
  }
  return manifest;
}

}  // namespace

NewImages::NewImages(const Manifest& stored, const ImageSource& images)
    : set_(new_set),
      manifest_(manifest_with(stored, images, set_)),
      settings_(migrated(manifest_)),
      data_(settings_) {
  if (!images.overrides.empty()) {
    // Only that knows which keys there are.
    experiment();
  }
  data_.open(set_);
  warn_of_each(data_.check(set_));
}

const Experiment& NewImages::experiment() const {
  return experiment_ ? *experiment_ : experiment_.emplace(manifest_, WeightsUse::none);
}

}  // namespace sidelight
