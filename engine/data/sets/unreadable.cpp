#include "data/sets/unreadable.hpp"

#include <fmt/format.h>

#include <ranges>

#include "base/error.hpp"
#include "data/sets/image_part.hpp"

namespace sidelight {

UnreadableImages::UnreadableImages(std::shared_ptr<const ImageSet> set, double most_share, std::string title,
                                   std::string key)
    : set_(std::move(set)), most_share_(most_share), title_(std::move(title)), key_(std::move(key)) {}

bool UnreadableImages::attempt(int64_t index, const std::function<void()>& read) {
  std::unique_lock lock(lock_);
  if (!reasons_.contains(index)) {
    lock.unlock();
    try {
      read();
      return true;
    } catch (const InputError& error) {
      lock.lock();
      reasons_.emplace(index, error.what());
    }
  }
  // The slack lets 1 of 100 pass at 0.01, whichever way that product rounds.
  if (static_cast<double>(reasons_.size()) > most_share_ * static_cast<double>(set_->size()) + 1e-9 ||
      std::ssize(reasons_) == set_->size()) {
    throw InputError(
        "{}: at least {} of its {} images cannot be read, and no more than {:g}% may be skipped:{}\n"
        "`sidelight data inspect` lists them all. Repair or remove them{}",
        title_, reasons_.size(), set_->size(), 100 * most_share_, first_reasons(),
        key_.empty() ? "" : ", or raise " + key_);
  }
  return false;
}

bool UnreadableImages::try_read(int64_t index, std::span<uint8_t> pixels) {
  return attempt(index, [&] { set_->read(index, pixels); });
}

std::map<int64_t, std::string> UnreadableImages::reasons() const {
  const std::scoped_lock lock(lock_);
  return reasons_;
}

std::shared_ptr<const ImageSet> UnreadableImages::readable_part() const {
  const std::scoped_lock lock(lock_);
  if (reasons_.empty()) {
    return set_;
  }
  std::vector<int64_t> readable;
  for (int64_t index = 0; index < set_->size(); ++index) {
    if (!reasons_.contains(index)) {
      readable.push_back(index);
    }
  }
  return select_images(set_, std::move(readable));
}

std::string UnreadableImages::summary() const {
  const std::scoped_lock lock(lock_);
  return reasons_.empty() ? ""
                          : fmt::format("{}: skipping {} of its {} images, which cannot be read:{}", title_,
                                        reasons_.size(), set_->size(), first_reasons());
}

std::string UnreadableImages::first_reasons() const {
  constexpr size_t shown = 3;
  std::string lines;
  for (const auto& [index, reason] : reasons_ | std::views::take(shown)) {
    lines += "\n  " + reason;
  }
  return reasons_.size() > shown ? lines + fmt::format("\n  and {} more", reasons_.size() - shown) : lines;
}

}  // namespace sidelight
