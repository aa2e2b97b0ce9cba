#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "data/sets/image_set.hpp"

namespace sidelight {

/// The images of one set that have failed to read. Any method may be called from several threads at once.
class UnreadableImages {
 public:
  /// `title` names the set in errors, and `key` is where the user can raise `most_share`, if anywhere.
  UnreadableImages(std::shared_ptr<const ImageSet> set, double most_share, std::string title,
                   std::string key = "");

  const ImageSet& set() const { return *set_; }
  const std::shared_ptr<const ImageSet>& shared_set() const { return set_; }

  /// Calls `read`, unless that image is known to fail, and says whether it worked. Throws InputError, with
  /// some of the reasons, once more than the share have failed.
  bool attempt(int64_t index, const std::function<void()>& read);
  bool try_read(int64_t index, std::span<uint8_t> pixels);

  /// By index.
  std::map<int64_t, std::string> reasons() const;
  /// The set without them.
  std::shared_ptr<const ImageSet> readable_part() const;
  /// For a warning. Empty if none has failed.
  std::string summary() const;

 private:
  std::string first_reasons() const;

  std::shared_ptr<const ImageSet> set_;
  double most_share_;
  std::string title_;
  std::string key_;
  mutable std::mutex lock_;
  std::map<int64_t, std::string> reasons_;
};

/// By default a set may have this share of unreadable images.
constexpr double usual_unreadable_share = 0.01;

}  // namespace sidelight
