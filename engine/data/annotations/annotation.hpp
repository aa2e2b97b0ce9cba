// What an annotation says about one frame, and a reader for each format. All throw InputError with the file.
#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"

namespace sidelight {

/// As the file gives it, so it may be reversed, empty or outside its frame.
struct Box {
  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;
  std::string label;
  /// The lesion or other thing that it follows from frame to frame. May be empty.
  std::string object;
  /// It surrounds many things, so it is no sample of one.
  bool is_crowd = false;
  /// From a mask: neither a sample, nor known to be free of findings.
  bool is_void = false;
};

/// One without boxes declares its frame empty.
struct Annotation {
  /// The frame's path, as the annotation knows it, with forward slashes.
  std::string frame;
  /// 0 if the annotation does not say.
  int64_t width = 0;
  int64_t height = 0;
  /// The boxes are in shares of the frame's width and height.
  bool is_normalised = false;
  std::vector<Box> boxes;
  /// VOC only: the folder that the frame was in when it was annotated.
  std::string source_folder;
};

Annotation read_voc(const fs::path& file);

std::vector<Annotation> read_coco(const fs::path& file);

bool is_sun_text(std::string_view text);
std::vector<Annotation> read_sun(const fs::path& file);

}  // namespace sidelight
