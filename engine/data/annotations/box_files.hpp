// Pairs a folder of images with its annotation files.
#pragma once

#include <functional>
#include <memory>

#include "data/annotations/annotated_frames.hpp"

namespace sidelight {

enum class BoxFormat { detect, voc, coco, yolo, sun, cvat, labelme, geojson };

class YoloSet;

/// `boxes` is a file or a folder of them. With `follows_yolo`, a finished YOLO data set's images without a
/// label file are empty. Throws MissingData or InputError.
AnnotatedFrames read_box_files(const fs::path& images, const fs::path& boxes, BoxFormat format,
                               bool follows_yolo);

/// Annotations that are read only if an image needs them.
struct AnnotationList {
  /// Where they are, for messages.
  fs::path place;
  /// As match_names() takes them.
  std::vector<std::string> names;
  /// Called from several threads at once.
  std::function<Annotation(int64_t)> read;
  /// If set, the images that it covers are empty for want of a label file.
  std::shared_ptr<const YoloSet> yolo;
};

AnnotationList list_voc_files(const fs::path& folder);
AnnotationList list_of(const fs::path& place, std::vector<Annotation> annotations);

using FrameVisitor = std::function<void(const std::string& image, AnnotatedFrames::State, const Annotation&)>;

/// Reads the annotations in parallel, and visits each image in order. Counts the annotations that have no
/// image, and throws InputError if all are so.
void pair_annotations(const std::vector<std::string>& images, const AnnotationList& list, Tally& oddities,
                      const FrameVisitor& visit);

}  // namespace sidelight
