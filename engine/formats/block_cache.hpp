// Blocks are the parts of a file that are compressed on their own: strips, tiles and chunks.
#pragma once

#include <functional>
#include <memory>

#include "base/files.hpp"

namespace sidelight {

using Block = std::shared_ptr<const uint8_t[]>;

/// Throws InputError if one block is above most_image_bytes, or one read would decode too much.
void check_blocks(const fs::path& file, double block_bytes, double blocks_in_read);

/// One file's recently decoded blocks. All files share one budget of memory. Safe on several threads.
class BlockCache {
 public:
  using Decoder = std::function<void(uint8_t* bytes)>;

  BlockCache() = default;
  BlockCache(const BlockCache&) = delete;
  BlockCache& operator=(const BlockCache&) = delete;
  ~BlockCache();

  /// `decode` fills a block that is not there. It is kept only if `keep` is set.
  Block get(uint64_t key, size_t bytes, bool keep, const Decoder& decode) const;
};

}  // namespace sidelight
