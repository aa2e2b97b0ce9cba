#include "formats/block_cache.hpp"

#include <list>
#include <map>
#include <mutex>

#include "base/error.hpp"
#include "formats/bitmap.hpp"

namespace sidelight {
namespace {

// Holds the four tiles around a corner in each of 19 pages, at 1024 by 1024 16-bit pixels a tile.
constexpr size_t budget_bytes = size_t{256} << 20;
constexpr size_t bookkeeping_bytes = 256;
constexpr int64_t most_bytes_in_read = int64_t{1} << 30;

/// Its lock makes the threads that want one block wait for the first of them to decode it.
struct Slot {
  std::mutex lock;
  Block block;
};

class Slots {
 public:
  using Key = std::pair<const BlockCache*, uint64_t>;

  std::shared_ptr<Slot> find_or_add(Key key, size_t bytes) {
    const std::scoped_lock held(lock_);
    if (const auto found = places_.find(key); found != places_.end()) {
      by_age_.splice(by_age_.end(), by_age_, found->second);
    } else {
      bytes += bookkeeping_bytes;
      while (!by_age_.empty() && used_bytes_ + bytes > budget_bytes) {
        remove(places_.find(by_age_.front().key));
      }
      places_[key] = by_age_.insert(by_age_.end(), {key, bytes, std::make_shared<Slot>()});
      used_bytes_ += bytes;
    }
    return by_age_.back().slot;
  }

  void remove_all(const BlockCache* owner) {
    const std::scoped_lock held(lock_);
    auto place = places_.lower_bound({owner, 0});
    while (place != places_.end() && place->first.first == owner) {
      remove(place++);
    }
  }

 private:
  struct Entry {
    Key key;
    size_t bytes;
    std::shared_ptr<Slot> slot;
  };
  using Places = std::map<Key, std::list<Entry>::iterator>;

  void remove(Places::iterator place) {
    used_bytes_ -= place->second->bytes;
    by_age_.erase(place->second);
    places_.erase(place);
  }

  std::mutex lock_;
  std::list<Entry> by_age_;
  Places places_;
  size_t used_bytes_ = 0;
};

// Never destroyed, because a file may be closed while the program exits.
Slots& slots() {
  static auto* const all = new Slots;
  return *all;
}

Block decoded(size_t bytes, const BlockCache::Decoder& decode) {
  auto block = std::make_unique_for_overwrite<uint8_t[]>(bytes);
  decode(block.get());
  return block;
}

}  // namespace

void check_blocks(const fs::path& file, double block_bytes, double blocks_in_read) {
  if (block_bytes > most_image_bytes || block_bytes * blocks_in_read > most_bytes_in_read) {
    throw InputError(
        "{} is stored in blocks of {:.0f} bytes, and one image needs {:.0f} of them; the limits are {} MiB a "
        "block and {} MiB an image, so save it in smaller tiles or chunks",
        file.string(), block_bytes, blocks_in_read, most_image_bytes >> 20, most_bytes_in_read >> 20);
  }
}

BlockCache::~BlockCache() {
  slots().remove_all(this);
}

Block BlockCache::get(uint64_t key, size_t bytes, bool keep, const Decoder& decode) const {
  if (!keep) {
    return decoded(bytes, decode);
  }
  const std::shared_ptr<Slot> slot = slots().find_or_add({this, key}, bytes);
  const std::scoped_lock held(slot->lock);
  if (!slot->block) {
    slot->block = decoded(bytes, decode);
  }
  return slot->block;
}

}  // namespace sidelight
