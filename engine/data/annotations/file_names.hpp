// Finds annotation files, and the image that each one speaks of.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "data/tables/sheet.hpp"

namespace sidelight {

/// Takes a relative path, and returns whether to go on.
using FileVisitor = std::function<bool(const std::string&)>;

/// Visits every file below `folder` but hidden ones, or those of a pattern. False if the visitor stopped it.
bool visit_files(const fs::path& folder, const FileVisitor& visit);
/// The same files, sorted bytewise.
std::vector<std::string> list_all_files(const fs::path& folder);
/// Those with the extension, such as ".xml", in either case.
std::vector<std::string> with_extension(std::vector<std::string> files, std::string_view extension);

/// Empty for a path without one.
std::string_view folder_of(std::string_view path);

constexpr int64_t no_match = -1;

/// For each image, the index of the name that stands for it. One rule serves for all, the first that matches
/// anything: the same path; the same without extensions; the same below the folders that each list's entries
/// have in common; the same stem. Throws InputError if that rule leaves a choice.
std::vector<int64_t> match_names(std::vector<std::string> images, std::vector<std::string> names);

}  // namespace sidelight
