// An accented letter may be one character or two, as a Mac writes file names. People see no difference.
#pragma once

#include <map>

#include "base/files.hpp"

namespace sidelight {

/// With each accent in one character where Unicode has one (NFC). Text that is not UTF-8 stays as it is.
std::string composed(std::string_view text);
/// Also in lower case, and with plain forms for full-width letters, no-break spaces and the like (NFKC).
std::string folded(std::string_view text);

/// Finds files however their accents are spelt, and lists each folder only once for that.
class DiskSpellings {
 public:
  /// The path, which starts from `root` or is absolute, as the disk spells it. Itself if there is no such
  /// file.
  std::string of(const fs::path& root, std::string_view path);

 private:
  /// For each folder, its names by their composed form.
  std::map<fs::path, std::map<std::string, std::string>> folders_;
};

}  // namespace sidelight
