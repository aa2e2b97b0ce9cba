#include "data/annotations/box_files.hpp"

#include <set>

#include "base/accents.hpp"
#include "base/context.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/path_pattern.hpp"
#include "data/annotations/box_formats.hpp"
#include "data/annotations/file_names.hpp"
#include "data/annotations/yolo_set.hpp"
#include "data/rows/image_listing.hpp"
#include "data/tables/path_rows.hpp"

namespace sidelight {
namespace {

using State = AnnotatedFrames::State;
using Files = std::vector<std::string>;

/// So many annotations are held in their wordy form at a time.
constexpr int64_t block_size = 8192;

std::string stem_of(std::string_view path) {
  return composed(without_extension(file_name_of(path)));
}

/// For each image, whether YOLO's own tools would take it as background if it has no label file.
std::vector<bool> covered_by_yolo(const fs::path& root, const Files& images, const AnnotationList& list) {
  std::vector<std::string_view> label_files;
  for (const int64_t match : match_names(images, list.names)) {
    label_files.push_back(match == no_match ? std::string_view() : list.names[match]);
  }
  return list.yolo->covers(root, images, label_files);
}

}  // namespace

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
  std::set<std::string> stray_stems;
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

AnnotatedFrames read_box_files(const fs::path& images, const fs::path& boxes, BoxFormat format,
                               bool follows_yolo) {
  require_present(images, "give the path of a folder of frames");
  require_present(boxes, "`boxes` takes a file or a folder of annotations");
  const bool is_folder = is_folder_or_pattern(images);
  const Files names = is_folder ? list_images(images) : Files{images.filename().string()};
  if (names.empty()) {
    throw InputError("there are no images in {}", images.string());
  }
  AnnotatedFrames set(root_of(images), {"folder"});
  const AnnotationList list = list_annotations(boxes, format, set.root, names);
  const std::vector<bool> is_covered =
      follows_yolo && list.yolo ? covered_by_yolo(set.root, names, list) : std::vector<bool>(names.size());
  Tally background;
  pair_annotations(names, list, set.oddities,
                   [&](const std::string& image, State state, const Annotation& annotation) {
                     if (state == State::unannotated && is_covered[set.frames.size()]) {
                       state = State::annotated;
                       background.add(
                           "images without a label file, taken as background in this YOLO data set unless "
                           "`unannotated = \"unknown\"`",
                           image);
                     }
                     set.add({image, folder_of(image)}, state, annotation);
                   });
  set.notes = background.warnings();
  if (std::ranges::any_of(set.boxes, [](const Box& box) { return !box.object.empty(); })) {
    set.object_column = "unique_id";
  }
  return set;
}

}  // namespace sidelight
