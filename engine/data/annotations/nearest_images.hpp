// A file that annotates many images names them from some folder, and does not say which.
#pragma once

#include "data/annotations/annotation.hpp"

namespace sidelight {

struct AnnotationFile {
  /// From the folder of images, or else from that of the annotations, whose subfolders may mirror it.
  std::string path;
  std::vector<Annotation> annotations;
};

/// Gives each annotation the path of the image that ends in its name and lies nearest to its file, or else in
/// a folder that the file is named after. Changes nothing if that leaves a doubt.
void name_nearest_images(std::vector<AnnotationFile>& files, const std::vector<std::string>& images);

}  // namespace sidelight
