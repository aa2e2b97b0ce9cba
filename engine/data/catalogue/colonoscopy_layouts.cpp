#include "data/catalogue/colonoscopy_layouts.hpp"

#include <map>
#include <set>

#include "base/error.hpp"
#include "base/numbers.hpp"
#include "data/annotations/box_files.hpp"
#include "data/annotations/file_names.hpp"
#include "data/annotations/words.hpp"
#include "data/rows/image_listing.hpp"
#include "data/rows/rows.hpp"
#include "data/tables/path_rows.hpp"
#include "formats/csv_table.hpp"

namespace sidelight {
namespace {

using State = AnnotatedFrames::State;
using Names = std::vector<std::string>;

/// The names of the folders directly in `root`, sorted.
std::set<std::string> folders_in(const fs::path& root) {
  require_present(root, "unpack the data set there, or set `path` to where it is");
  std::set<std::string> names;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(root, error)) {
    const std::string name = entry.path().filename().string();
    if (std::error_code unreachable; !name.starts_with('.') && entry.is_directory(unreachable)) {
      names.insert(name);
    }
  }
  if (error) {
    throw InputError("cannot list {}: {}", root.string(), error.message());
  }
  return names;
}

/// Numbers in the names are not padded, so the shorter name is the earlier frame.
Names frames_in_order(const fs::path& folder) {
  Names frames = list_images(folder);
  std::ranges::stable_sort(frames, {}, [](const std::string& frame) {
    return std::tuple(folder_of(frame).size(), folder_of(frame), frame.size());
  });
  return frames;
}

/// The number that follows `prefix` and ends the name, or 0.
int64_t number_after(std::string_view name, std::string_view prefix) {
  const size_t at = name.rfind(prefix);
  return at == std::string_view::npos ? 0 : parse_integer(name.substr(at + prefix.size())).value_or(0);
}

const char* real_colon_split(const std::string& video, const fs::path& root) {
  const int64_t number = number_after(video, "-");
  if (number < 1 || number > 15) {
    throw InputError("{} is not one of REAL-Colon's videos, which are named like 001-001 to 004-015",
                     (root / (video + "_frames")).string());
  }
  return number <= 10 ? "train" : number <= 12 ? "validation" : "test";
}

void label_by_histology(AnnotatedFrames& set, const fs::path& file) {
  require_present(file, "it comes with REAL-Colon");
  const CsvTable lesions(file, {"unique_object_id", "histology_class"});
  const CsvColumn ids = lesions.column("unique_object_id");
  const CsvColumn classes = lesions.column("histology_class");
  std::map<std::string_view, std::string_view> by_id;
  for (int64_t row = 0; row < lesions.rows(); ++row) {
    if (by_id.emplace(ids[row], classes[row]).first->second != classes[row]) {
      ids.refuse(row, "has another histology in an earlier row");
    }
  }
  for (Box& box : set.boxes) {
    const auto found = by_id.find(box.object);
    box.label = found == by_id.end() ? "" : found->second;
    if (box.label.empty()) {
      set.oddities.add("boxes whose lesion has no histology in lesion_info.csv", box.object);
    }
  }
}

/// Validation and test have a folder for each sequence. For the rest only the XML tells.
std::string polypsset_sequence(const std::string& image, State state, const Annotation& annotation,
                               Tally& oddities) {
  if (!folder_of(image).empty()) {
    return std::string(folder_of(image));
  }
  if (!annotation.source_folder.empty()) {
    return annotation.source_folder;
  }
  if (state == State::annotated) {
    oddities.add("frames whose XML does not tell their sequence, put in one group", image);
  }
  return "unknown";
}

/// Paris class II is flat, and class I protrudes. From the table on the database's web page.
const char* sun_morphology(int polyp) {
  static const std::set flat{3,  5,  6,  7,  10, 11, 14, 19, 20, 21, 22, 30, 36, 39, 40, 41, 44,
                             46, 49, 51, 52, 58, 60, 64, 65, 67, 69, 82, 85, 86, 91, 97, 98, 100};
  return flat.contains(polyp) ? "II" : "I";
}

/// The number of the first folder such as "case12" on the path, or 0.
int sun_case(std::string_view image) {
  for (const std::string_view folder : words_of(folder_of(image), "/")) {
    if (const int64_t number = number_after(folder, "case"); number > 0) {
      return static_cast<int>(std::min<int64_t>(number, INT32_MAX));
    }
  }
  return 0;
}

void add_sun_polyp(AnnotatedFrames& set, int polyp, const Names& frames, const Names& box_files) {
  const std::string name = fmt::format("case{}", polyp);
  if (polyp > 100) {
    throw InputError("{} is not one of SUN's polyps, which are case1 to case100",
                     (set.root / frames[0]).string());
  }
  const auto box_file =
      std::ranges::find(box_files, name + ".txt", [](const std::string& file) { return file_name_of(file); });
  if (box_file == box_files.end()) {
    throw InputError(
        "there is no annotation_txt/{}.txt in {} for {}; frames without a polyp belong below a "
        "folder with \"negative\" in its name",
        name, set.root.string(), frames[0]);
  }
  std::vector<Annotation> annotations = read_sun(set.root / *box_file);
  for (Annotation& annotation : annotations) {
    for (Box& box : annotation.boxes) {
      box.label = sun_morphology(polyp);
    }
  }
  pair_annotations(frames, list_of(set.root / *box_file, std::move(annotations)), set.oddities,
                   [&](const std::string& image, State state, const Annotation& annotation) {
                     set.add({image, name, std::to_string(polyp)}, state, annotation);
                   });
}

}  // namespace

AnnotatedFrames read_real_colon(const fs::path& root) {
  AnnotatedFrames set(root, {column::group, column::split, "unique_video_name"});
  set.object_column = "unique_object_id";
  const std::set<std::string> folders = folders_in(root);
  for (const std::string& folder : folders) {
    const std::string video = folder.substr(0, folder.rfind('_'));
    if (folder == video + "_annotations" && !folders.contains(video + "_frames")) {
      set.oddities.add("videos with annotations but no frames, left out", video);
    }
    if (folder != video + "_frames") {
      continue;
    }
    const char* split = real_colon_split(video, root);
    // The set's own description spells it without the s.
    const bool is_singular = folders.contains(video + "_annotation");
    const std::string annotations = video + (is_singular ? "_annotation" : "_annotations");
    if (!folders.contains(annotations)) {
      throw InputError("{} has no {} beside it; unpack {}.tar.gz there", (root / folder).string(),
                       annotations, annotations);
    }
    pair_annotations(frames_in_order(root / folder), list_voc_files(root / annotations), set.oddities,
                     [&](const std::string& image, State state, const Annotation& annotation) {
                       set.add({fmt::format("{}/{}", folder, image), video, split, video}, state, annotation);
                     });
  }
  if (set.frames.empty()) {
    throw InputError(
        "{} has no frames in REAL-Colon's layout, with folders such as 001-001_frames and "
        "001-001_annotations",
        root.string());
  }
  if (const fs::path lesions = root / "lesion_info.csv"; fs::exists(lesions)) {
    label_by_histology(set, lesions);
  }
  return set;
}

AnnotatedFrames read_polypsset(const fs::path& root) {
  AnnotatedFrames set(folders_in(root).contains("PolypsSet") ? root / "PolypsSet" : root,
                      {column::group, column::split});
  const std::set<std::string> folders = folders_in(set.root);
  for (const auto& [part, split] : {std::pair<std::string, const char*>{"train2019", "train"},
                                    {"val2019", "validation"},
                                    {"test2019", "test"}}) {
    if (!folders.contains(part)) {
      set.oddities.add("parts of PolypsSet that are missing", part);
      continue;
    }
    pair_annotations(
        frames_in_order(set.root / part / "Image"), list_voc_files(set.root / part / "Annotation"),
        set.oddities, [&](const std::string& image, State state, const Annotation& annotation) {
          const std::string sequence = polypsset_sequence(image, state, annotation, set.oddities);
          set.add({fmt::format("{}/Image/{}", part, image), fmt::format("{}/{}", part, sequence), split},
                  state, annotation);
        });
  }
  if (set.frames.empty()) {
    throw InputError(
        "{} has no frames in PolypsSet's layout, with folders such as train2019/Image and "
        "train2019/Annotation",
        root.string());
  }
  return set;
}

AnnotatedFrames read_sun_database(const fs::path& root) {
  require_present(root, "unpack the data set there, or set `path` to where it is");
  AnnotatedFrames set(root, {column::group, "polyp"});
  std::map<int, Names> by_polyp;
  Names negatives;
  for (const std::string& image : frames_in_order(root)) {
    const std::string folders = lower_case(folder_of(image));
    if (folders.find("negative") != std::string::npos && folders.find("positive") == std::string::npos) {
      negatives.push_back(image);
    } else if (const int polyp = sun_case(image); polyp > 0) {
      by_polyp[polyp].push_back(image);
    } else {
      set.oddities.add("images outside SUN's case folders, left out", image);
    }
  }
  const Names box_files = with_extension(list_all_files(root), ".txt");
  for (const auto& [polyp, frames] : by_polyp) {
    add_sun_polyp(set, polyp, frames, box_files);
  }
  for (const std::string& image : negatives) {
    // Their cases are numbered from 1 too, but are other recordings.
    const std::string name = fmt::format("negative/{}", file_name_of(folder_of(image)));
    set.add({image, name, "none"}, State::annotated);
  }
  if (set.frames.empty()) {
    throw InputError("{} has no frames in SUN's layout, with folders such as case1 and annotation_txt",
                     root.string());
  }
  return set;
}

}  // namespace sidelight
