// Temporary folders and environment variables for tests.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/files.hpp"

namespace sidelight::testing {

/// A new empty folder, removed with its content at the end of the scope.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const fs::path& path() const { return path_; }
  fs::path operator/(const fs::path& inside) const { return path_ / inside; }
  /// Writes a file, creating the folders above it, and returns its path.
  fs::path write(const fs::path& inside, std::string_view content) const;

 private:
  fs::path path_;
};

/// Sets or unsets an environment variable until the end of the scope.
class ScopedVariable {
 public:
  ScopedVariable(std::string name, const std::optional<std::string>& value);
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable();

 private:
  std::string name_;
  std::optional<std::string> previous_;
};

/// `inside` under $SIDELIGHT_DATA. Skips the test, saying why, if it is not there.
fs::path real_data_or_skip(const fs::path& inside);

}  // namespace sidelight::testing
