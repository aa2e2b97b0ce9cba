#pragma once

#include <span>

#include "data/annotations/annotation.hpp"
#include "data/annotations/tally.hpp"
#include "formats/table.hpp"

namespace sidelight {

/// What to do about the image sizes that annotations state.
enum class StatedSize {
  /// Trust them, once a sample of the images agrees.
  check,
  /// The boxes were drawn at that size, and the images have been resized since.
  scale,
  /// The boxes are in the images' own pixels.
  ignore,
};

/// Every image of a collection with what is known of it, compact enough for millions.
struct AnnotatedFrames {
  enum class State : uint8_t {
    annotated,
    unannotated,
    /// It has no annotation, but one that found no image has its stem.
    doubtful,
    /// It has boxes, but its size cannot be read.
    unreadable,
  };

  struct Frame {
    /// Its boxes end here, and start where those of the frame before end.
    int64_t boxes_end = 0;
    /// Known only if it has boxes.
    int32_t width = 0;
    int32_t height = 0;
    State state = State::unannotated;
  };

  fs::path root;
  /// The columns that each frame passes on to its rows, starting with the path.
  std::vector<std::pair<std::string, Table::Column>> columns;
  /// What to call the column of the boxes' objects. Empty for none.
  std::string object_column;
  std::vector<Frame> frames;
  std::vector<Box> boxes;
  Tally oddities;
  /// What was inferred, each with the key that overrides it.
  std::vector<std::string> notes;

  explicit AnnotatedFrames(fs::path folder, const std::vector<std::string>& further_columns = {});

  /// Takes a cell for each column.
  void add(std::initializer_list<std::string_view> cells, State state, const Annotation& annotation = {});
  /// After the last add(): puts all boxes into their images' own pixels, opening as few images as it can.
  void settle_sizes(StatedSize stated_size);

  std::string_view path_of(int64_t frame) const { return columns[0].second[frame]; }
  std::span<const Box> boxes_of(int64_t frame) const;
};

}  // namespace sidelight
