#pragma once

#include <map>
#include <string>

#include "base/files.hpp"

namespace sidelight {

/// What the key `encoding` says of a set's tables.
struct TableEncodings {
  std::map<fs::path, std::string> by_file;
  std::string of_others = "utf-8";

  const std::string& of(const fs::path& file) const {
    return by_file.contains(file) ? by_file.at(file) : of_others;
  }
};

}  // namespace sidelight
