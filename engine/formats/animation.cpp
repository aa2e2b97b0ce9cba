#include "formats/animation.hpp"

#include "base/error.hpp"

namespace sidelight {

Animation::Animation(const InputFile& file) : ImageReader(file.path()) {
  if (file.size() > most_image_bytes) {
    throw InputError("{} has {} bytes, and the limit for its format is {} MiB; shrink it", path_.string(),
                     file.size(), most_image_bytes >> 20);
  }
  content_ = file.read(0, file.size());
}

void Animation::set_frames(int64_t count, const std::string& axes) {
  check_claimed_size(path_, stored_);
  count_ = axes == "HW" ? 1 : count;
  if (count_ * static_cast<int64_t>(stored_.bytes()) > most_image_bytes) {
    throw InputError(
        "{} has {} frames of {} by {} pixels, and the limit is {} MiB in all; convert it to a video, or set "
        "`axes = \"HW\"` to take its first frame",
        path_.string(), count_, stored_.width, stored_.height, most_image_bytes >> 20);
  }
}

Bitmap Animation::read_stored(const ImageQuery& query) const {
  if (count_ == 1) {
    return crop(std::move(decode_frames().front()), *query.region);
  }
  const std::scoped_lock held(lock_);
  if (frames_.empty()) {
    frames_ = decode_frames();
  }
  return crop(frames_[query.item], *query.region);
}

}  // namespace sidelight
