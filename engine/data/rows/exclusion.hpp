// Images that a manifest leaves out of a set, by the names that `audit` and `embed` give them.
#pragma once

#include "data/rows/rows.hpp"

namespace sidelight {

/// Names, or a file of them.
struct Exclusion {
  std::vector<std::string> names;
  /// A table with the column `image` or `name`, or else a name a line.
  fs::path file;
  /// Of the names in the file that no image has byte for byte.
  std::string encoding = "utf-8";
  /// If the file is a workbook.
  std::string sheet;

  bool is_empty() const { return names.empty() && file.empty(); }

  /// The indices below `count` that stay. Throws InputError for a name that none has, or if none stays.
  std::vector<int64_t> keep(int64_t count, const std::function<std::string(int64_t)>& name_of) const;

  Rows apply(Rows rows) const;
};

}  // namespace sidelight
