// A path of images that stands for many: a pattern such as "MT_*/Imgs/*.jpg", or a list of paths and
// patterns. At each level, a name that is really there wins over its reading as a pattern.
#pragma once

#include <functional>
#include <vector>

#include "base/files.hpp"

namespace sidelight {

/// One path that stands for them all, and is fit to show. They must be absolute. Throws InputError.
fs::path as_one_path(const std::vector<fs::path>& paths);
/// The reverse. Any other path is its own only entry.
std::vector<fs::path> entries_of(const fs::path& path);

/// Also true for a list.
bool is_pattern(const fs::path& path);
bool is_folder_or_pattern(const fs::path& path);
/// Whether it exists, or as a pattern matches anything.
bool leads_anywhere(const fs::path& path);

/// What its files are named from: the folder itself, a file's folder, or the last folder that all of a
/// pattern's matches must lie in.
fs::path root_of(const fs::path& path);

/// Whether a pattern would take a file with that full path, which need not exist.
bool is_matched_by(const fs::path& pattern, const fs::path& file);

/// Takes a path relative to a folder.
using NameTest = std::function<bool(std::string_view)>;

struct PatternMatch {
  /// From the root, for which itself it is empty.
  std::string name;
  bool is_folder = false;
  /// For a folder, which of the files below it count. Null for all.
  NameTest admits;
};

/// For one entry that is a pattern or exists, in no order. Lists nothing below a "**", which is left to
/// `admits`. Throws InputError if a folder cannot be listed.
void visit_matches(const fs::path& entry, const fs::path& root,
                   const std::function<void(const PatternMatch&)>& visit);

/// Whether an entry of that name is hidden, an operating system's own, or a run's.
bool is_passed_over(const fs::directory_entry& entry, std::string_view name);

}  // namespace sidelight
