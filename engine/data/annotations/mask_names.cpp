#include "data/annotations/mask_names.hpp"

#include <array>
#include <map>
#include <regex>
#include <unordered_map>
#include <unordered_set>

#include "base/accents.hpp"
#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/path_pattern.hpp"
#include "base/text.hpp"
#include "data/annotations/file_names.hpp"
#include "data/rows/image_listing.hpp"
#include "data/tables/folder_levels.hpp"
#include "data/tables/masks.hpp"
#include "data/tables/path_rows.hpp"

namespace sidelight {
namespace {

using Names = std::vector<std::string>;

struct ListedFiles {
  fs::path root;
  Names names;

  explicit ListedFiles(const fs::path& path)
      : root(root_of(path)),
        names(is_folder_or_pattern(path) ? list_images(path) : Names{path.filename().string()}) {
    if (names.empty()) {
      throw InputError("there are no images in {}", path.string());
    }
  }

  /// The same for a file however the root is reached.
  Names full_paths() const {
    const fs::path real = fs::weakly_canonical(root);
    Names paths;
    for (const std::string& name : names) {
      paths.push_back(real / name);
    }
    return paths;
  }
};

std::string bare_stem(std::string_view path) {
  return composed(without_extension(file_name_of(path)));
}

/// "7" for "7_mask", "7-seg2" and "mask_7".
std::string without_mask_word(const std::string& stem) {
  static const std::string words = "(masks?|seg|segmentation|labels?|gt|anno|annotation|lesion)";
  static const std::regex word("([ _.-]" + words + ")+([ _-]?[0-9]{1,3})?$|^" + words + "[ _.-]",
                               std::regex::icase);
  return std::regex_replace(stem, word, "", std::regex_constants::format_first_only);
}

std::string without_image_word(const std::string& stem) {
  static const std::regex word("[ _.-](image|img|sat|raw)$|^(image|img)[ _.-]", std::regex::icase);
  return std::regex_replace(stem, word, "", std::regex_constants::format_first_only);
}

bool lies_in_masks_folder(std::string_view path) {
  return std::ranges::any_of(split(folder_of(path), '/'), is_masks_folder);
}

/// Of files that differ only in their extension, that of the masks. Empty if there are no such files.
std::string extension_of_masks(const fs::path& root, const Names& names) {
  std::unordered_map<std::string_view, int> twins;
  for (const std::string& name : names) {
    ++twins[without_extension(name)];
  }
  std::map<std::string, Names> kinds;
  for (const std::string& name : names) {
    if (twins[without_extension(name)] > 1) {
      kinds[lower_case(name.substr(without_extension(name).size()))].push_back(name);
    }
  }
  std::string best;
  double highest = -1;
  for (const auto& [extension, own] : kinds) {
    // Drawings look like masks too, and then the usual format wins.
    const double likeness =
        share_of_masks(std::ssize(own), [&](int64_t index) { return root / own[index]; }) +
        (extension == ".png"           ? 0.02
         : extension.starts_with(".j") ? 0
                                       : 0.01);
    if (likeness > highest) {
      highest = likeness;
      best = extension;
    }
  }
  return best;
}

/// Of frames and masks that were listed together, by the first sign that only some of them have.
Names masks_among(const ListedFiles& files) {
  const auto those = [&](const auto& test) {
    Names found;
    std::ranges::copy_if(files.names, std::back_inserter(found), test);
    return found.size() == files.names.size() ? Names() : found;
  };
  Names masks = those(lies_in_masks_folder);
  if (masks.empty()) {
    std::unordered_set<std::string> stems;
    for (const std::string& name : files.names) {
      stems.insert({bare_stem(name), without_image_word(bare_stem(name))});
    }
    masks = those([&](const std::string& name) {
      const std::string stem = bare_stem(name);
      const std::string rest = without_mask_word(stem);
      // A frame may well be called "skin_lesion_2".
      return rest != stem && (stems.contains(rest) || lower_case(stem).ends_with("mask"));
    });
  }
  if (masks.empty()) {
    const std::string extension = extension_of_masks(files.root, files.names);
    masks = those(
        [&](const std::string& name) { return !extension.empty() && lower_case(name).ends_with(extension); });
  }
  if (masks.empty()) {
    throw InputError(
        "no file in {} can be told to be a mask; a mask needs its image's name with another extension or a "
        "suffix such as _mask, or `masks` must name a folder or a pattern of only masks",
        files.root.string());
  }
  return masks;
}

/// Leaves only frames in the one and only masks in the other. Where the masks were listed from above the
/// frames, returns the way from there to the frames' root.
std::string separate(ListedFiles& frames, ListedFiles& masks) {
  const Names frame_paths = frames.full_paths();
  Names mask_paths = masks.full_paths();
  std::unordered_set<std::string> is_mask(mask_paths.begin(), mask_paths.end());
  std::string way;
  if (std::ranges::all_of(frame_paths, [&](const std::string& path) { return is_mask.contains(path); })) {
    masks.names = masks_among(masks);
    mask_paths = masks.full_paths();
    is_mask = {mask_paths.begin(), mask_paths.end()};
    way = fs::weakly_canonical(frames.root).lexically_relative(fs::weakly_canonical(masks.root));
  }
  Names kept;
  for (size_t index = 0; index < frame_paths.size(); ++index) {
    if (!is_mask.contains(frame_paths[index])) {
      kept.push_back(std::move(frames.names[index]));
    }
  }
  if (kept.empty()) {
    throw InputError("{} holds only masks; give the frames' folder as `path`", frames.root.string());
  }
  frames.names = std::move(kept);
  return way.empty() || way.starts_with('.') ? "" : way + '/';
}

/// How much of their folders a frame and its mask must share. Those such as images/ and masks/ never count.
enum class SharedFolders { all, but_splits, none };

std::string folders_key(std::string_view path, SharedFolders rule) {
  std::string key;
  for (const std::string& folder : split(rule == SharedFolders::none ? "" : folder_of(path), '/')) {
    if (!is_images_folder(folder) && !is_masks_folder(folder) &&
        (rule == SharedFolders::all || !are_splits({folder}))) {
      key += composed(folder) + '/';
    }
  }
  return key;
}

/// Returns the masks that have no frame.
Names assign_masks(std::vector<MaskedFrame>& frames, const std::string& way, const ListedFiles& masks,
                   SharedFolders rule) {
  // By their own stems, and then by those without a word such as "image".
  std::array<std::unordered_multimap<std::string, MaskedFrame*>, 2> known;
  for (MaskedFrame& frame : frames) {
    const std::string folders = folders_key(way + frame.name, rule);
    known[0].emplace(folders + bare_stem(frame.name), &frame);
    known[1].emplace(folders + without_image_word(bare_stem(frame.name)), &frame);
  }
  constexpr const char* advice =
      "rename or remove one, or point `path` and `masks` at folders whose subfolders are the same";
  Names strays;
  for (const std::string& mask : masks.names) {
    const std::string folders = folders_key(mask, rule);
    auto found = known[0].equal_range(folders + bare_stem(mask));
    for (size_t kind = 0; kind < known.size() && found.first == found.second; ++kind) {
      found = known[kind].equal_range(folders + without_mask_word(bare_stem(mask)));
    }
    if (found.first == found.second) {
      strays.push_back(mask);
      continue;
    }
    MaskedFrame& frame = *found.first->second;
    if (const auto rival = std::next(found.first); rival != found.second) {
      throw InputError("the mask {} could belong to either {} or {}; {}", mask, frame.name,
                       rival->second->name, advice);
    }
    const fs::path file = masks.root / mask;
    if (!frame.masks.empty() &&
        (frame.masks[0].parent_path() != file.parent_path() || frame.masks[0].stem() == file.stem())) {
      throw InputError("both {} and {} could be the mask of {}; {}", frame.masks[0].string(), file.string(),
                       frame.name, advice);
    }
    frame.masks.push_back(file);
  }
  return strays;
}

}  // namespace

std::vector<MaskedFrame> pair_masks(const fs::path& frames, const fs::path& masks, Tally& oddities) {
  require_present(frames, "give the path of a folder of frames");
  require_present(masks, "`masks` takes the folder of the frames' masks, which may be `path` itself");
  ListedFiles frame_files(frames);
  ListedFiles mask_files(masks);
  const std::string way = separate(frame_files, mask_files);
  std::vector<MaskedFrame> paired;
  for (std::string& name : frame_files.names) {
    paired.push_back({std::move(name)});
  }
  for (const SharedFolders rule : {SharedFolders::all, SharedFolders::but_splits, SharedFolders::none}) {
    const Names strays = assign_masks(paired, way, mask_files, rule);
    if (strays.size() == mask_files.names.size()) {
      continue;
    }
    std::unordered_set<std::string> stray_stems;
    for (const std::string& stray : strays) {
      oddities.add("masks without an image, left out", (mask_files.root / stray).string());
      stray_stems.insert({bare_stem(stray), without_mask_word(bare_stem(stray))});
    }
    for (MaskedFrame& frame : paired) {
      frame.is_doubtful = frame.masks.empty() && stray_stems.contains(bare_stem(frame.name));
    }
    return paired;
  }
  throw InputError(
      "no mask in {} matches an image: the first is {}, and the first image is {}; give each mask its "
      "image's "
      "name, perhaps with a suffix such as _mask",
      masks.string(), mask_files.names[0], paired[0].name);
}

}  // namespace sidelight
