#include "data/image_listing.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include "base/error.hpp"
#include "data/image_file.hpp"

namespace sidelight {
namespace {

using Names = std::initializer_list<std::string_view>;

bool is_among(std::string_view name, Names names) {
  return std::ranges::find(names, name) != names.end();
}

bool is_hidden_or_junk(std::string_view name) {
  return name.starts_with('.') || is_among(name, {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "lost+found"});
}

bool is_readable_format(std::string_view extension) {
  return is_among(extension, {".jfif", ".jpe", ".jpeg", ".jpg", ".png"});
}

bool is_other_image_format(std::string_view extension) {
  return is_among(extension,
                  {".arw",  ".avif", ".bmp", ".cr2", ".czi",    ".dcm", ".dng",  ".exr", ".gif",  ".hdr",
                   ".heic", ".heif", ".j2k", ".jp2", ".jxl",    ".nd2", ".ndpi", ".nef", ".nii",  ".pbm",
                   ".pgm",  ".pnm",  ".ppm", ".psd", ".qptiff", ".svs", ".tga",  ".tif", ".tiff", ".webp"});
}

std::string lower_case_extension(const fs::path& file) {
  std::string extension = file.extension().string();
  for (char& letter : extension) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return extension;
}

bool contains(const fs::path& outer, const fs::path& inner) {
  return std::ranges::mismatch(outer, inner).in1 == outer.end();
}

/// Visits each folder once, however many links lead to it. Links come last, so that a folder keeps its
/// own name, and in sorted order, so that the result does not depend on the file system.
class FolderWalk {
 public:
  explicit FolderWalk(const fs::path& root) : root_(root), real_root_(fs::canonical(root)) {
    visit("", real_root_);
    while (!links_.empty()) {
      follow(links_.extract(links_.begin()).value());
    }
  }

  std::vector<std::string> images;
  std::vector<std::string> in_other_formats;

 private:
  void visit(const fs::path& inside, const fs::path& real) {
    if (!visited_.insert(real).second) {
      return;
    }
    for (const fs::directory_entry& entry : fs::directory_iterator(root_ / inside)) {
      const fs::path name = entry.path().filename();
      if (is_hidden_or_junk(name.native())) {
        continue;
      }
      if (entry.is_symlink()) {
        add_link(inside / name);
      } else if (entry.is_directory()) {
        visit(inside / name, real / name);
      } else {
        add_file(inside / name);
      }
    }
  }

  void add_link(const fs::path& inside) {
    std::error_code error;
    if (fs::is_directory(root_ / inside, error)) {
      links_.insert(inside);
    } else if (!error) {
      add_file(inside);
    } else if (error != std::errc::too_many_symbolic_link_levels) {
      // Without an extension it may stand for a whole class, on a disk that is not mounted.
      if (!inside.has_extension() || is_readable_format(lower_case_extension(inside))) {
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

  void add_file(const fs::path& inside) {
    const std::string extension = lower_case_extension(inside);
    if (is_readable_format(extension) || (extension.empty() && looks_like_image(root_ / inside))) {
      images.push_back(inside.string());
    } else if (is_other_image_format(extension)) {
      in_other_formats.push_back(inside.string());
    }
  }

  static bool looks_like_image(const fs::path& file) {
    return fs::is_regular_file(file) && has_image_signature(file);
  }

  fs::path root_;
  fs::path real_root_;
  std::set<fs::path> visited_;
  std::set<fs::path> links_;
};

}  // namespace

std::vector<std::string> list_images(const fs::path& folder) {
  try {
    FolderWalk walk(folder);
    if (const size_t count = walk.in_other_formats.size(); count > 0) {
      throw InputError(
          "{} is in a format that cannot be read ({} such {} in all); convert to PNG or JPEG, and move the "
          "originals out of the folder",
          (folder / std::ranges::min(walk.in_other_formats)).string(), count, count == 1 ? "file" : "files");
    }
    std::ranges::sort(walk.images);
    return std::move(walk.images);
  } catch (const fs::filesystem_error& error) {
    const fs::path& place = error.path1().empty() ? folder : error.path1();
    throw InputError("cannot list {}: {}", place.string(), error.code().message());
  }
}

}  // namespace sidelight
