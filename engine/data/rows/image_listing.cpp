#include "data/rows/image_listing.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <unordered_set>

#include "base/error.hpp"
#include "base/path_pattern.hpp"
#include "formats/codecs.hpp"

namespace sidelight {
namespace {

bool contains(const fs::path& outer, const fs::path& inner) {
  return std::ranges::mismatch(outer, inner).in1 == outer.end();
}

/// A number after a dot may end a UID, but also marks a second download, as in "cat.png.1".
bool is_image_by_content(const fs::path& root, const std::string& inside) {
  return extension_of(inside).empty() &&
         (fs::path(inside).has_extension() ? has_scan_signature(root / inside)
                                           : has_image_signature(root / inside));
}

/// Visits each folder once, however many links lead to it. Links come last, so that a folder keeps its
/// own name, and in sorted order, so that the result does not depend on the file system.
class FolderWalk {
 public:
  explicit FolderWalk(fs::path root) : root_(std::move(root)) {}

  void add(const PatternMatch& match) {
    if (!match.is_folder) {
      add_file(match.name);
      return;
    }
    real_root_ = fs::canonical(root_ / match.name);
    // Otherwise the order of the matches would decide under which name a folder is listed.
    visited_.clear();
    admits_ = match.admits;
    start_ = match.name.empty() ? 0 : match.name.size() + 1;
    visit(match.name, real_root_);
    while (!links_.empty()) {
      follow(links_.extract(links_.begin()).value());
    }
    admits_ = nullptr;
  }

  Table::Column images;
  int64_t in_other_formats = 0;
  std::string first_in_other_format;

 private:
  void visit(const fs::path& inside, const fs::path& real) {
    if (!visited_.insert(real).second) {
      return;
    }
    const std::string prefix = inside.empty() ? "" : inside.string() + "/";
    // An entry knows its type from the directory, so a plain file costs no system call.
    for (const fs::directory_entry& entry : fs::directory_iterator(root_ / inside)) {
      const fs::path name = entry.path().filename();
      if (is_passed_over(entry, name.native())) {
        continue;
      }
      if (entry.is_symlink()) {
        add_link(inside / name);
      } else if (entry.is_directory()) {
        visit(inside / name, real / name);
      } else {
        add_file(prefix + name.native());
      }
    }
  }

  void add_link(const fs::path& inside) {
    std::error_code error;
    if (fs::is_directory(root_ / inside, error)) {
      links_.insert(inside);
    } else if (!error) {
      add_file(inside.native());
    } else if (error != std::errc::too_many_symbolic_link_levels) {
      // Without an extension it may stand for a whole class, on a disk that is not mounted.
      if (!inside.has_extension() || has_image_extension(inside.native())) {
        throw InputError("the link {} leads nowhere ({}); repair or remove it", (root_ / inside).string(),
                         error.message());
      }
    }
  }

  void follow(const fs::path& link) {
    const fs::path target = fs::canonical(root_ / link);
    const bool leads_upwards =
        contains(target, real_root_) || contains(target, fs::canonical(root_ / link.parent_path()));
    if (!leads_upwards) {
      visit(link, target);
    }
  }

  void add_file(const std::string& inside) {
    if (admits_ && !admits_(std::string_view(inside).substr(start_))) {
      return;
    }
    if (has_image_extension(inside) || is_image_by_content(root_, inside)) {
      images.push_back(inside);
    } else if (has_unread_image_extension(inside)) {
      if (in_other_formats++ == 0 || inside < first_in_other_format) {
        first_in_other_format = inside;
      }
    }
  }

  fs::path root_;
  /// Of the folder that is being added: where it really is, which of its files count, and where their names
  /// start.
  fs::path real_root_;
  NameTest admits_;
  size_t start_ = 0;
  std::set<fs::path> visited_;
  std::set<fs::path> links_;
};

Table::Column sorted(const Table::Column& names) {
  std::vector<int64_t> order(names.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int64_t index) { return names[index]; });
  Table::Column result;
  for (const int64_t index : order) {
    result.push_back(names[index]);
  }
  return result;
}

Table::Column list_entry(const fs::path& entry, const fs::path& root) {
  try {
    FolderWalk walk(root);
    if (entry == root) {
      walk.add({.is_folder = true});
    } else {
      visit_matches(entry, root, std::bind_front(&FolderWalk::add, &walk));
    }
    if (const int64_t count = walk.in_other_formats; count > 0) {
      throw InputError(
          "{} is in a format that cannot be read ({} such {} in all); convert to PNG, JPEG or TIFF, and move "
          "the originals out of the folder",
          (root / walk.first_in_other_format).string(), count, count == 1 ? "file" : "files");
    }
    return sorted(walk.images);
  } catch (const fs::filesystem_error& error) {
    const fs::path& place = error.path1().empty() ? entry : error.path1();
    throw InputError("cannot list {}: {}", place.string(), error.code().message());
  }
}

}  // namespace

Table::Column list_images_compactly(const fs::path& folder) {
  if (!is_pattern(folder)) {
    return list_entry(folder, folder);
  }
  const fs::path root = root_of(folder);
  const std::vector<fs::path> entries = entries_of(folder);
  Table::Column images;
  std::unordered_set<std::string> seen;
  for (const fs::path& entry : entries) {
    Table::Column own = list_entry(entry, root);
    if (entries.size() == 1) {
      return own;
    }
    if (own.size() == 0) {
      throw InputError("there are no images in {}; a list takes image files, folders and patterns",
                       entry.string());
    }
    for (int64_t index = 0; index < own.size(); ++index) {
      if (seen.emplace(own[index]).second) {
        images.push_back(own[index]);
      }
    }
  }
  return images;
}

std::vector<std::string> list_images(const fs::path& folder) {
  const Table::Column images = list_images_compactly(folder);
  std::vector<std::string> names;
  names.reserve(images.size());
  for (int64_t index = 0; index < images.size(); ++index) {
    names.emplace_back(images[index]);
  }
  return names;
}

}  // namespace sidelight
