// A folder of files, and the rows that a manifest's keys make of them.
#pragma once

#include "data/rows/rows.hpp"
#include "manifest/settings.hpp"
#include "support/scratch.hpp"

namespace sidelight::testing {

using Names = std::vector<std::string>;

class Project : public ScratchFolder {
 public:
  /// Grey PNG files, whatever their names.
  void write_images(const Names& names, int64_t height = 2, int64_t width = 2) const;

  /// `lines` follow "[data.main]". Checks that the written-out manifest gives the same rows.
  Rows rows(const std::string& lines, const Names& overrides = {}, const std::string& set = "main") const;
  /// The message of the InputError that rows() throws.
  std::string refusal(const std::string& lines, const Names& overrides = {}) const;
};

/// Empty if there is no such column.
Names cells(const Rows& rows, const char* column);
std::string warnings_of(const Rows& rows);

}  // namespace sidelight::testing
