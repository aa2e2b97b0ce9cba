#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/files.hpp"

namespace sidelight {

/// A regular file that several threads may read at once. Failures are InputErrors that name it.
class InputFile {
 public:
  explicit InputFile(fs::path path);
  InputFile(InputFile&& other) noexcept;
  ~InputFile();

  const fs::path& path() const { return path_; }
  uint64_t size() const { return size_; }
  int descriptor() const { return descriptor_; }

  /// How many bytes were read: fewer at the end of the file or on failure. Safe in a C library's callback.
  size_t read_some(uint64_t offset, std::span<uint8_t> bytes) const noexcept;
  std::string read(uint64_t offset, size_t count) const;
  /// Enough of the first bytes to tell the format.
  std::string signature() const;

 private:
  fs::path path_;
  int descriptor_;
  uint64_t size_ = 0;
};

}  // namespace sidelight
