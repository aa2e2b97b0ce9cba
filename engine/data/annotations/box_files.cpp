#include "data/annotations/box_files.hpp"

#include <set>

#include "base/context.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/path_pattern.hpp"
#include "base/text.hpp"
#include "data/annotations/file_names.hpp"
#include "data/annotations/words.hpp"
#include "data/rows/image_listing.hpp"
#include "data/tables/path_rows.hpp"

namespace sidelight {
namespace {

using State = AnnotatedFrames::State;
using Files = std::vector<std::string>;

/// So many annotations are held in their wordy form at a time.
constexpr int64_t block_size = 8192;

/// Text files that lie among labels without being any.
bool is_note(const std::string& file) {
  const std::string name = lower_case(file_name_of(file));
  return name == "classes.txt" || name == "license.txt" || name.starts_with("readme.");
}

Files files_in_format(const Files& files, BoxFormat format) {
  const char* extension = format == BoxFormat::voc ? ".xml" : format == BoxFormat::coco ? ".json" : ".txt";
  Files found = with_extension(files, extension);
  std::erase_if(found, is_note);
  return found;
}

BoxFormat format_of_text(const fs::path& folder, const Files& texts) {
  for (const std::string& file : texts) {
    if (const std::string text = read_annotation_text(folder / file); !trim(text).empty()) {
      return is_sun_text(text) ? BoxFormat::sun : BoxFormat::yolo;
    }
  }
  return BoxFormat::yolo;
}

BoxFormat detect_format(const fs::path& folder, const Files& files) {
  Files examples;
  BoxFormat found = BoxFormat::detect;
  for (const BoxFormat format : {BoxFormat::voc, BoxFormat::coco, BoxFormat::yolo}) {
    if (const Files own = files_in_format(files, format); !own.empty()) {
      examples.push_back(own[0]);
      found = format == BoxFormat::yolo ? format_of_text(folder, own) : format;
    }
  }
  if (examples.size() > 1) {
    throw InputError(
        "{} holds several kinds of file that could be boxes ({}); set `box_format` to \"voc\", "
        "\"coco\", \"yolo\" or \"sun\"",
        folder.string(), join(examples));
  }
  return found;
}

AnnotationList voc_list(const fs::path& folder, const Files& files) {
  return {folder, files, [folder, files](int64_t index) { return read_voc(folder / files[index]); }};
}

AnnotationList list_annotations(const fs::path& boxes, BoxFormat format) {
  const bool is_folder = fs::is_directory(boxes);
  const fs::path folder = is_folder ? boxes : boxes.parent_path();
  Files files = is_folder ? list_all_files(folder) : Files{boxes.filename().string()};
  if (format == BoxFormat::detect) {
    format = detect_format(folder, files);
  }
  if (is_folder) {
    files = files_in_format(files, format);
  }
  if (files.empty() || format == BoxFormat::detect) {
    throw InputError(
        "there are no boxes in {}; `boxes` takes VOC's .xml, COCO's .json, or YOLO's or SUN's "
        ".txt files",
        boxes.string());
  }
  if (format == BoxFormat::voc) {
    return voc_list(folder, files);
  }
  if (format == BoxFormat::yolo) {
    return {boxes, files, [folder, files, classes = find_yolo_classes(folder)](int64_t index) {
              return read_yolo(folder / files[index], classes);
            }};
  }
  std::vector<Annotation> annotations;
  for (const std::string& file : files) {
    std::ranges::move(format == BoxFormat::coco ? read_coco(folder / file) : read_sun(folder / file),
                      std::back_inserter(annotations));
  }
  return list_of(boxes, std::move(annotations));
}

std::string_view stem_of(std::string_view path) {
  return without_extension(file_name_of(path));
}

}  // namespace

AnnotationList list_voc_files(const fs::path& folder) {
  return voc_list(folder, with_extension(list_all_files(folder), ".xml"));
}

AnnotationList list_of(const fs::path& place, std::vector<Annotation> annotations) {
  AnnotationList list{place};
  for (const Annotation& annotation : annotations) {
    list.names.push_back(annotation.frame);
  }
  list.read = [all = std::move(annotations)](int64_t index) { return all[index]; };
  return list;
}

void pair_annotations(const std::vector<std::string>& images, const AnnotationList& list, Tally& oddities,
                      const FrameVisitor& visit) {
  const std::vector<int64_t> matches = match_names(images, list.names);
  std::vector<bool> is_used(list.names.size());
  for (const int64_t match : matches) {
    if (match != no_match) {
      is_used[match] = true;
    }
  }
  if (!images.empty() && !is_used.empty() && std::ranges::count(is_used, true) == 0) {
    throw InputError("no annotation in {} matches an image: the first is for {}, and the first image is {}",
                     list.place.string(), list.names[0], images[0]);
  }
  std::set<std::string_view> stray_stems;
  for (size_t index = 0; index < is_used.size(); ++index) {
    if (!is_used[index]) {
      stray_stems.insert(stem_of(list.names[index]));
      oddities.add("annotations without an image, left out",
                   fmt::format("{} in {}", list.names[index], list.place.string()));
    }
  }

  for (int64_t first = 0; first < std::ssize(images); first += block_size) {
    throw_if_stop_requested();
    std::vector<Annotation> block(std::min(block_size, std::ssize(images) - first));
    for_each_index(std::ssize(block), current_context().threads, [&](int64_t index) {
      if (matches[first + index] != no_match) {
        block[index] = list.read(matches[first + index]);
      }
    });
    for (int64_t index = 0; index < std::ssize(block); ++index) {
      const std::string& image = images[first + index];
      if (matches[first + index] != no_match) {
        visit(image, State::annotated, block[index]);
      } else {
        visit(image, stray_stems.contains(stem_of(image)) ? State::doubtful : State::unannotated, {});
      }
    }
  }
}

AnnotatedFrames read_box_files(const fs::path& images, const fs::path& boxes, BoxFormat format) {
  require_present(images, "give the path of a folder of frames");
  require_present(boxes, "`boxes` takes a file or a folder of annotations");
  const bool is_folder = is_folder_or_pattern(images);
  const Files names = is_folder ? list_images(images) : Files{images.filename().string()};
  if (names.empty()) {
    throw InputError("there are no images in {}", images.string());
  }
  AnnotatedFrames set(root_of(images), {"folder"});
  pair_annotations(names, list_annotations(boxes, format), set.oddities,
                   [&](const std::string& image, State state, const Annotation& annotation) {
                     set.add({image, folder_of(image)}, state, annotation);
                   });
  if (std::ranges::any_of(set.boxes, [](const Box& box) { return !box.object.empty(); })) {
    set.object_column = "unique_id";
  }
  return set;
}

}  // namespace sidelight
