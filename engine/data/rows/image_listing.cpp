#include "data/rows/image_listing.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/run_marks.hpp"
#include "formats/image_file.hpp"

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
  return is_among(extension, {".btf", ".jfif", ".jpe", ".jpeg", ".jpg", ".npy", ".png", ".tif", ".tiff"});
}

bool is_other_image_format(std::string_view extension) {
  return is_among(extension,
                  {".arw",  ".avif", ".bmp", ".cr2", ".czi",    ".dcm", ".dng",  ".exr", ".gif", ".hdr",
                   ".heic", ".heif", ".j2k", ".jp2", ".jxl",    ".nd2", ".ndpi", ".nef", ".nii", ".pbm",
                   ".pgm",  ".pnm",  ".ppm", ".psd", ".qptiff", ".svs", ".tga",  ".webp"});
}

std::string lower_case_extension(std::string_view file) {
  const size_t dot = file.find_last_of("./");
  return dot == std::string_view::npos || file[dot] == '/' ? "" : lower_case(file.substr(dot));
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
      if (is_hidden_or_junk(name.native()) || is_of_a_run(entry)) {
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
      if (!inside.has_extension() || is_readable_format(lower_case_extension(inside.native()))) {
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
    const std::string extension = lower_case_extension(inside);
    if (is_readable_format(extension) || (extension.empty() && looks_like_image(root_ / inside))) {
      images.push_back(inside);
    } else if (is_other_image_format(extension)) {
      if (in_other_formats++ == 0 || inside < first_in_other_format) {
        first_in_other_format = inside;
      }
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

}  // namespace

Table::Column list_images_compactly(const fs::path& folder) {
  try {
    const FolderWalk walk(folder);
    if (const int64_t count = walk.in_other_formats; count > 0) {
      throw InputError(
          "{} is in a format that cannot be read ({} such {} in all); convert to PNG, JPEG or TIFF, and move "
          "the originals out of the folder",
          (folder / walk.first_in_other_format).string(), count, count == 1 ? "file" : "files");
    }
    return sorted(walk.images);
  } catch (const fs::filesystem_error& error) {
    const fs::path& place = error.path1().empty() ? folder : error.path1();
    throw InputError("cannot list {}: {}", place.string(), error.code().message());
  }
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
