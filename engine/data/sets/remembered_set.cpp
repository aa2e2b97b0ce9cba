#include "data/sets/remembered_set.hpp"

#include <algorithm>
#include <mutex>

#include "data/sets/derived_set.hpp"

namespace sidelight {
namespace {

class RememberedSet : public DerivedSet {
 public:
  explicit RememberedSet(std::shared_ptr<const ImageSet> set)
      : DerivedSet(std::move(set)), images_(source().size()) {}

  void read(int64_t index, std::span<uint8_t> pixels) const override {
    std::unique_lock lock(lock_);
    std::vector<uint8_t>& image = images_.at(index);
    const bool is_known = !image.empty();
    lock.unlock();
    if (is_known) {
      std::ranges::copy(image, pixels.begin());
      return;
    }
    source().read(index, pixels);
    lock.lock();
    // Another thread may have been quicker, and a third may be copying its image now.
    if (image.empty()) {
      image.assign(pixels.begin(), pixels.end());
    }
  }

 private:
  mutable std::mutex lock_;
  mutable std::vector<std::vector<uint8_t>> images_;
};

}  // namespace

std::shared_ptr<const ImageSet> remember_images(std::shared_ptr<const ImageSet> set) {
  return std::make_shared<RememberedSet>(std::move(set));
}

}  // namespace sidelight
