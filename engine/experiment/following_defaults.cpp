#include "experiment/following_defaults.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/context.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "experiment/experiment.hpp"

namespace sidelight {
namespace {

/// After it come a hash of all the values, and one of each that was a default.
constexpr std::string_view defaults_comment = "# These marks let defaults follow an edit of this file: ";

/// The defaults of sets, evaluations and a teacher come from the files, and a new path may be the same files
/// moved.
bool may_follow(const std::string& key) {
  return !key.starts_with("data.") && !key.starts_with("eval.") && !key.starts_with("teacher.") &&
         key != "version";
}

std::map<std::string, sl::Value> defaults_under(const Manifest& manifest, WeightsUse use) {
  const Experiment experiment(manifest, use);
  const Settings& settings = experiment.settings();
  std::map<std::string, sl::Value> defaults;
  for (const auto& [key, declared] : settings.declarations()) {
    const sl::Value* suggested = settings.suggestion(key);
    defaults.emplace(key, suggested != nullptr ? *suggested : declared.fallback);
  }
  return defaults;
}

std::set<std::string> keys_at_default(const Manifest& manifest, WeightsUse use) {
  std::set<std::string> keys;
  for (const auto& [key, value] : defaults_under(manifest, use)) {
    const auto entry = manifest.entries.find(key);
    if (may_follow(key) && entry != manifest.entries.end() && entry->second.value &&
        format_value(*entry->second.value) == format_value(value)) {
      keys.insert(key);
    }
  }
  return keys;
}

/// Another release has other defaults, so its marks match nothing.
std::string mark_of(const std::string& key, const ManifestEntry& entry) {
  const std::string text =
      fmt::format("{} {} {}", SIDELIGHT_VERSION, key, entry.value ? format_value(*entry.value) : "");
  return fmt::format("{:06x}", stable_hash(text) % 0x1000000);
}

std::string mark_of_all(const Manifest& manifest) {
  std::string marks;
  for (const auto& [key, entry] : manifest.entries) {
    marks += mark_of(key, entry);
  }
  return fmt::format("{:016x}", stable_hash(marks));
}

/// The keys that still have the default that the run wrote. Nothing unless the file has been edited since.
std::optional<std::set<std::string>> defaults_left_by_edit(const fs::path& file, const Manifest& own) {
  const std::string text = read_file(file);
  const size_t start = text.find(defaults_comment);
  if (start == std::string::npos) {
    return std::nullopt;
  }
  const std::string marks = text.substr(start, text.find('\n', start) - start);
  if (marks.find(mark_of_all(own)) != std::string::npos) {
    return std::nullopt;
  }
  std::set<std::string> keys;
  for (const auto& [key, entry] : own.entries) {
    if (may_follow(key) && entry.value && marks.find(" " + mark_of(key, entry)) != std::string::npos) {
      keys.insert(key);
    }
  }
  return keys;
}

}  // namespace

std::string comment_on_defaults(const Manifest& written_out) {
  std::vector<std::string> marks{mark_of_all(written_out)};
  for (const std::string& key : keys_at_default(written_out, WeightsUse::none)) {
    marks.push_back(mark_of(key, written_out.entries.at(key)));
  }
  return fmt::format("\n{}{}\n", defaults_comment, join(marks, " "));
}

Manifest with_defaults_following(Manifest manifest) {
  const auto format = manifest.entries.find("format");
  if (format == manifest.entries.end()) {
    return manifest;
  }
  const int run_layer = format->second.layer;
  const fs::path file = format->second.origin.substr(0, format->second.origin.rfind(':'));
  if (!fs::is_regular_file(file)) {
    return manifest;
  }
  const auto is_change = [&](const auto& named) {
    return named.second.layer > run_layer && !named.second.is_table;
  };
  const Manifest own = load_manifest(file);
  std::optional<std::set<std::string>> followers = defaults_left_by_edit(file, own);
  if (!followers && std::ranges::none_of(manifest.entries, is_change)) {
    return manifest;
  }
  // The rate for pretrained weights follows the epochs, but only the weights themselves tell its default.
  const auto epochs = manifest.entries.find("train.epochs");
  const bool needs_weights = !followers && epochs != manifest.entries.end() && is_change(*epochs) &&
                             own.entries.contains("pretrained.rate_factor");
  const WeightsUse use = needs_weights ? WeightsUse::if_available : WeightsUse::none;
  if (!followers) {
    followers = keys_at_default(own, use);
  }
  // One default may follow another, as a predictor's width follows the projector's.
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (const auto& [key, value] : defaults_under(manifest, use)) {
      const auto entry = manifest.entries.find(key);
      if (followers->contains(key) && entry != manifest.entries.end() && entry->second.layer == run_layer &&
          format_value(entry->second.value.value()) != format_value(value)) {
        remark("{} was a default in {}, and becomes {}", key, file.string(), format_value(value));
        entry->second.value = value;
        has_changed = true;
      }
    }
  }
  return manifest;
}

}  // namespace sidelight
