// Columns that an evaluation or the sampler asks for. The rows keep none of a table's other columns.
#pragma once

#include "data/sets/image_set.hpp"
#include "data/tables/sheet.hpp"

namespace sidelight {

struct KeptColumn {
  enum class Kind { text, number, mask };

  Kind kind;
  /// A column or pattern. For masks it may also be a folder.
  std::string source;

  /// Throws InputError, with the row, for a cell that is not of the kind.
  void add_to(Sheet& sheet) const;
  /// Empty if the image has none. A number is in plain form, and a mask is a full path.
  std::string of(const ImageSet& images, int64_t index) const;

 private:
  std::string name() const;
};

}  // namespace sidelight
