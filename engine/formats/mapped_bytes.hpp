// Bytes that stay on a disk, and are read as they are touched.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

namespace sidelight {

using MappedBytes = std::shared_ptr<const uint8_t>;
using ByteSink = std::function<void(std::string_view piece)>;

/// The result may outlive the descriptor. `title` names the file in an InputError.
MappedBytes map_bytes(int descriptor, uint64_t offset, uint64_t count, const std::string& title);

/// $TMPDIR, or /tmp.
std::string inflation_folder();

/// The `count` bytes that `inflate` gives to its sink, in a file of that folder. The file has no name, so it
/// vanishes however the program ends.
MappedBytes inflate_to_disk(uint64_t count, const std::string& title,
                            const std::function<void(const ByteSink&)>& inflate);

/// Loaded once, when they are first needed. Safe on several threads.
class LazyBytes {
 public:
  explicit LazyBytes(std::function<MappedBytes()> load) : load_(std::move(load)) {}

  /// An InputError is kept and thrown again, or each image would inflate a damaged file anew.
  const uint8_t* get() const;

 private:
  std::function<MappedBytes()> load_;
  mutable std::mutex lock_;
  mutable MappedBytes bytes_;
  mutable std::string failure_;
};

}  // namespace sidelight
