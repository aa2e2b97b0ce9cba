// A set of images as a table with a row for each, before any pixel is read.
#pragma once

#include <functional>

#include "base/files.hpp"
#include "formats/image_file.hpp"
#include "formats/table.hpp"

namespace sidelight {

/// The columns that say what a row is. Only `path` is required. The dot sets them apart from a user's own.
namespace column {
/// The file: absolute, or relative to the root.
constexpr const char* path = ".path";
/// In a pack, the path that the row had before.
constexpr const char* source = ".source";
/// In an archive of arrays, which array.
constexpr const char* array = ".array";
/// In a file of several images, which image, from 0.
constexpr const char* item = ".item";
/// The part of the image, in whole pixels; all four or none. Empty cells mean the whole image. A region may
/// pass the image's edge, and is 0 out there.
constexpr const char* top = ".top";
constexpr const char* left = ".left";
constexpr const char* height = ".height";
constexpr const char* width = ".width";
/// What the user knows the image by. Without this column, its path.
constexpr const char* name = ".name";
/// The user's own id, which `embed` keeps.
constexpr const char* id = ".id";
/// The name of its class. Empty if it has none.
constexpr const char* label = ".label";
/// In place of that, any number of names, each followed by the label_separator.
constexpr const char* labels = ".labels";
/// The patient, video or polyp that it belongs to.
constexpr const char* group = ".group";
/// The split that the data's makers give it.
constexpr const char* split = ".split";
}  // namespace column

constexpr char label_separator = '|';

struct Rows {
  fs::path root;
  Table table;
  /// If the images are in memory, each row is an item of this, and its path is only a name.
  std::shared_ptr<const ImageFile> in_memory;
  /// For files that do not name their channels themselves. May be empty.
  std::vector<std::string> channel_names;
  /// How to read the axes of an array, such as "NCHW". Empty to tell from its shape.
  std::string axes;
  /// What the user should know about the listing, such as how many boxes were dropped and why.
  std::vector<std::string> warnings;
  /// What was inferred, each with the key that overrides it.
  std::vector<std::string> notes;
  /// The width of its patches on their slides. 0 if it is not known.
  double patch_micrometres = 0;
  /// Whether the rows are a `fraction` of their source.
  bool is_fraction = false;
  /// The source's own splits, if it has several and no `split` has chosen among them.
  std::vector<std::string> mixed_splits;
  /// Turns measurements into pictures.
  std::optional<Window> window;
};

/// Lists a set when it is first needed. Throws MissingData or InputError.
using RowLister = std::function<Rows()>;

}  // namespace sidelight
