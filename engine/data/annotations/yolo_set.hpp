// What lies around YOLO's label files: the names of the classes, and the YAML file of a finished data set.
#pragma once

#include <map>
#include <memory>

#include "data/annotations/annotation.hpp"

namespace sidelight {

/// What holds for the label files of one folder.
struct YoloFolder {
  /// Without any, the labels are the class numbers.
  std::map<size_t, std::string> classes;
  /// How many numbers follow each box as its key points.
  size_t key_point_numbers = 0;
  /// The YAML file, if it names the images to train or validate on.
  fs::path description;
  /// Those of its folders of images that exist.
  std::vector<fs::path> parts;

  bool operator==(const YoloFolder&) const = default;
};

Annotation read_yolo(const fs::path& file, const YoloFolder& folder);

class YoloSet {
 public:
  /// `files` are all below `folder`, or none if it was not listed. Looks for the nearest names and YAML file
  /// of each label file, up to two folders above `folder`. Throws InputError.
  YoloSet(const fs::path& folder, const std::vector<std::string>& files,
          const std::vector<std::string>& labels);

  const YoloFolder& around(std::string_view label_file) const;

  /// For each image, whether a finished data set holds it among images that have labels. `label_files` has
  /// the label file of each, or nothing.
  std::vector<bool> covers(const fs::path& root, const std::vector<std::string>& images,
                           const std::vector<std::string_view>& label_files) const;

 private:
  std::map<std::string, std::shared_ptr<const YoloFolder>, std::less<>> by_folder_;
};

}  // namespace sidelight
