// The members of a zip archive, such as an .npz file, through libzip.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "formats/input_file.hpp"

struct zip;

namespace sidelight {

struct ZipMember {
  std::string name;
  uint64_t index = 0;
  bool is_deflated = false;
  uint64_t stored_bytes = 0;
  uint64_t bytes = 0;
};

/// Safe on several threads. Failures are InputErrors that name the file.
class ZipFile {
 public:
  explicit ZipFile(std::shared_ptr<const InputFile> file);
  ~ZipFile();

  /// The members whose names end in `suffix`.
  std::vector<ZipMember> list(std::string_view suffix) const;

  /// Where an uncompressed member lies in the file, so that it can be read in place. All of it is inside.
  uint64_t offset_of(const ZipMember& member) const;

  /// Gives `take` the first `count` bytes of a member, in pieces. A whole member's checksum is checked.
  void read(const ZipMember& member, uint64_t count, const std::function<void(std::string_view)>& take) const;

 private:
  struct Source;

  [[noreturn]] void refuse(std::string_view reason) const;

  std::unique_ptr<Source> source_;
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  mutable std::recursive_mutex lock_;
};

}  // namespace sidelight
