#include "train/run_folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>

#include "base/csv_cell.hpp"
#include "base/text.hpp"
#include "host/option_check.hpp"

namespace sidelight {
namespace {

std::string manifest_text(const Experiment& experiment) {
  return "# This run's manifest, with every default written out.\n" +
         format_manifest(experiment.settings().resolved());
}

std::string describe_entry(const Manifest& manifest, const std::string& key) {
  const auto found = manifest.entries.find(key);
  if (found == manifest.entries.end()) {
    return "absent";
  }
  return found->second.value ? format_value(*found->second.value) : found->second.type_name;
}

/// Whether the key holds paths of a set, of which one leads nowhere. The images themselves are checked later.
bool is_moved_data(const Manifest& stored, const Manifest& given, const std::string& key) {
  if (!key.starts_with("data.") || !stored.entries.contains(key) || !given.entries.contains(key)) {
    return false;
  }
  const std::optional<sl::Value>& old_value = stored.entries.at(key).value;
  const std::optional<sl::Value> texts = old_value ? convert_to_kind(*old_value, SL_TEXTS) : std::nullopt;
  // A run's manifest has its paths written out in full.
  return texts && std::ranges::any_of(texts->as<sl::Texts>().list(), [](const std::string& text) {
           return text.starts_with('/') && !fs::exists(text);
         });
}

/// The same commit or checksum means the same weights, wherever they now come from.
bool is_moved_weights(const Manifest& stored, const Manifest& given, const std::string& key) {
  const std::string revision = "encoder.revision";
  return key == "encoder.weights" && stored.entries.contains(revision) &&
         describe_entry(stored, revision) == describe_entry(given, revision);
}

std::vector<std::string> list_changes(const Manifest& stored, const Manifest& given) {
  std::set<std::string> keys;
  for (const Manifest* manifest : {&stored, &given}) {
    const std::vector<std::string> names = names_in(manifest->entries);
    keys.insert(names.begin(), names.end());
  }
  std::vector<std::string> changes;
  for (const std::string& key : keys) {
    const std::string before = describe_entry(stored, key);
    const std::string now = describe_entry(given, key);
    const bool affects_results = !key.starts_with("train.checkpoint_") && key != "train.cache_mib" &&
                                 !(key.starts_with("data.") && name_of(key) == "unreadable");
    if (before != now && affects_results && !is_moved_data(stored, given, key) &&
        !is_moved_weights(stored, given, key)) {
      changes.push_back(fmt::format("{} was {} and is now {}", key, before, now));
    }
  }
  return changes;
}

int open_folder(const fs::path& folder) {
  create_folder(folder);
  return ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

}  // namespace

void RunFolder::check_belongs_to(const Experiment& experiment) const {
  const Manifest given = parse_manifest(manifest_text(experiment), "the manifest as written out");
  if (!fs::exists(manifest())) {
    for (const fs::path& file : {metrics(), checkpoint(), encoder(), report(), results(), unreadable()}) {
      if (fs::exists(file)) {
        throw InputError(
            "{} would be overwritten, and belongs to no run that can be resumed; choose another --out",
            file.string());
      }
    }
    return;
  }
  const Manifest stored = load_manifest(manifest());
  if (!stored.entries.contains("format")) {
    throw InputError("{} was not written by a run, and a run needs that name; choose another --out",
                     manifest().string());
  }
  if (const std::vector<std::string> changes = list_changes(stored, given); !changes.empty()) {
    throw InputError(
        "{} holds a run with another manifest:\n  {}\nUndo the change to resume it, or choose another --out",
        folder.string(), join(changes, "\n  "));
  }
  if (fs::exists(encoder()) && !fs::exists(checkpoint()) && !fs::exists(results())) {
    throw InputError("{} is missing, and starting over would overwrite {}; choose another --out",
                     checkpoint().string(), encoder().string());
  }
}

void RunFolder::write_manifest(const Experiment& experiment) const {
  write_file_atomically(manifest(), manifest_text(experiment));
}

void RunFolder::list_unreadable(const DataSets& data) const {
  std::set<std::string> lines;
  for (const auto& [name, images] : data.all_unreadable()) {
    for (const auto& [index, reason] : images.reasons()) {
      std::string line =
          fmt::format("{},{},{}", csv_cell(name), csv_cell(images.set().name(index)), csv_cell(reason));
      std::ranges::replace(line, '\n', ' ');
      lines.insert(line);
    }
  }
  if (lines.empty()) {
    return;
  }
  const std::string header = "set,image,reason";
  std::ifstream earlier(unreadable());
  for (std::string line; std::getline(earlier, line);) {
    lines.insert(line);
  }
  lines.erase(header);
  write_file_atomically(unreadable(), header + "\n" + join({lines.begin(), lines.end()}, "\n") + "\n");
}

Manifest RunFolder::read_manifest() const {
  for (const fs::path& file : {manifest(), checkpoint()}) {
    if (!fs::exists(file)) {
      throw InputError("{} is not a run folder: it has no {}; give the folder that `train --out` wrote",
                       folder.string(), file.filename().string());
    }
  }
  return load_manifest(manifest());
}

RunLock::RunLock(const RunFolder& run)
    : created_folder_(fs::exists(run.folder) ? fs::path() : run.folder),
      descriptor_(open_folder(run.folder)) {
  // Other failures mean a file system without locks, which is no reason to refuse a run.
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    ::close(descriptor_);
    throw InputError("another process is using {}; wait for it, or choose another folder",
                     run.folder.string());
  }
}

RunLock::~RunLock() {
  if (!created_folder_.empty()) {
    ::rmdir(created_folder_.c_str());
  }
  ::close(descriptor_);
}

}  // namespace sidelight
