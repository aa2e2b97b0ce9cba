#include "data/annotations/file_names.hpp"

#include <algorithm>
#include <unordered_map>

#include "base/accents.hpp"
#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/path_pattern.hpp"

namespace sidelight {
namespace {

using KeyOf = std::function<std::string_view(std::string_view)>;

KeyOf below_common_folder(const std::vector<std::string>& paths) {
  std::string_view common = paths.empty() ? std::string_view() : paths[0];
  for (const std::string& path : paths) {
    common = common.substr(0, std::ranges::mismatch(common, path).in1 - common.begin());
  }
  const size_t length = common.rfind('/') + 1;
  return [length](std::string_view path) { return without_extension(path.substr(length)); };
}

/// Empty if nothing matches.
std::vector<int64_t> match_by(const std::vector<std::string>& images, const KeyOf& image_key,
                              const std::vector<std::string>& names, const KeyOf& name_key) {
  struct Claim {
    int64_t name = no_match;
    int64_t rival = no_match;
    int64_t image = no_match;
  };
  std::unordered_map<std::string_view, Claim> claims(names.size());
  for (int64_t name = 0; name < std::ssize(names); ++name) {
    Claim& claim = claims[name_key(names[name])];
    (claim.name == no_match ? claim.name : claim.rival) = name;
  }
  constexpr const char* advice =
      "rename or remove one, or point `path` and `boxes` at folders whose subfolders are the same";
  std::vector<int64_t> matches;
  for (int64_t image = 0; image < std::ssize(images); ++image) {
    const auto found = claims.find(image_key(images[image]));
    if (found == claims.end()) {
      continue;
    }
    Claim& claim = found->second;
    if (claim.rival != no_match) {
      throw InputError("the annotations of both {} and {} could belong to the image {}; {}",
                       names[claim.name], names[claim.rival], images[image], advice);
    }
    if (claim.image != no_match) {
      throw InputError("the annotation of {} could belong to either {} or {}; {}", names[claim.name],
                       images[claim.image], images[image], advice);
    }
    claim.image = image;
    matches.resize(images.size(), no_match);
    matches[image] = claim.name;
  }
  return matches;
}

/// `entered` are the real paths of the folders on the way here. A link back to one, or above one, is ignored.
bool walk(const fs::path& folder, const std::string& prefix, std::vector<fs::path> entered,
          const FileVisitor& visit) {
  const fs::path real = fs::canonical(folder);
  for (const fs::path& earlier : entered) {
    if (std::ranges::mismatch(real, earlier).in1 == real.end()) {
      return true;
    }
  }
  entered.push_back(real);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename().string();
    if (is_passed_over(entry, name)) {
      continue;
    }
    std::error_code error;
    if (!(entry.is_directory(error) ? walk(entry.path(), prefix + name + '/', entered, visit)
                                    : visit(prefix + name))) {
      return false;
    }
  }
  return true;
}

}  // namespace

bool visit_files(const fs::path& folder, const FileVisitor& visit) {
  try {
    if (!is_pattern(folder)) {
      return walk(folder, "", {}, visit);
    }
    const fs::path root = root_of(folder);
    bool goes_on = true;
    for (const fs::path& entry : entries_of(folder)) {
      visit_matches(entry, root, [&](const PatternMatch& match) {
        const auto visit_below = [&](const std::string& file) {
          return (match.admits && !match.admits(file)) || visit(fs::path(match.name) / file);
        };
        goes_on =
            goes_on && (match.is_folder ? walk(root / match.name, "", {}, visit_below) : visit(match.name));
      });
    }
    return goes_on;
  } catch (const fs::filesystem_error& error) {
    const fs::path& place = error.path1().empty() ? folder : error.path1();
    throw InputError("cannot list {}: {}", place.string(), error.code().message());
  }
}

std::vector<std::string> list_all_files(const fs::path& folder) {
  std::vector<std::string> files;
  visit_files(folder, [&](const std::string& file) {
    files.push_back(file);
    return true;
  });
  std::ranges::sort(files);
  files.erase(std::ranges::unique(files).begin(), files.end());
  return files;
}

std::vector<std::string> with_extension(std::vector<std::string> files, std::string_view extension) {
  std::erase_if(files, [&](const std::string& file) {
    return lower_case(file.substr(without_extension(file).size())) != extension;
  });
  return files;
}

std::string_view folder_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

std::vector<int64_t> match_names(std::vector<std::string> images, std::vector<std::string> names) {
  std::ranges::transform(images, images.begin(), composed);
  std::ranges::transform(names, names.begin(), composed);
  const KeyOf whole = [](std::string_view path) { return path; };
  const KeyOf stem = [](std::string_view path) { return without_extension(file_name_of(path)); };
  const std::vector<std::pair<KeyOf, KeyOf>> rules{{whole, whole},
                                                   {without_extension, without_extension},
                                                   {below_common_folder(images), below_common_folder(names)},
                                                   {stem, stem}};
  std::vector<int64_t> matches;
  for (const auto& [image_key, name_key] : rules) {
    matches = match_by(images, image_key, names, name_key);
    if (!matches.empty()) {
      break;
    }
  }
  matches.resize(images.size(), no_match);
  return matches;
}

}  // namespace sidelight
