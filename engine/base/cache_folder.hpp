#pragma once

#include <cstdlib>
#include <optional>
#include <utility>

#include "base/files.hpp"

namespace sidelight {

/// Where the program keeps what it can make again. It may not exist yet. Nothing if there is no home folder.
inline std::optional<fs::path> cache_folder() {
  for (const auto& [variable, inside] :
       {std::pair{"SIDELIGHT_CACHE", ""}, {"XDG_CACHE_HOME", "sidelight"}, {"HOME", ".cache/sidelight"}}) {
    if (const char* folder = std::getenv(variable); folder != nullptr && *folder != '\0') {
      return fs::absolute(expand_home(folder)) / inside;
    }
  }
  return std::nullopt;
}

}  // namespace sidelight
