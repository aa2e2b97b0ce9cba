#pragma once

#include "report/csv_table.hpp"

namespace sidelight {

/// A figure of a page, which is also saved on its own.
struct Plot {
  /// For its files. Any text: the page makes it a safe and unique name.
  std::string name;
  std::string title;
  std::string svg;
  /// What it shows, under a header.
  std::vector<CsvRow> data;
  /// A sentence on how to read it. May be empty.
  std::string note;
  /// If there are any, the page shows these large pictures, which follow its width, in place of `svg`.
  std::string cards;
};

}  // namespace sidelight
