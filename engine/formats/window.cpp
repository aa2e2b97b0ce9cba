#include "formats/window.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "formats/sample_bytes.hpp"

namespace sidelight {
namespace {

class WindowedFile : public ImageFile {
 public:
  WindowedFile(std::shared_ptr<const ImageFile> file, Window window, fs::path path)
      : file_(std::move(file)), window_(window), path_(std::move(path)) {}

  int64_t count() const override { return file_->count(); }
  ImageShape shape() const override {
    return {file_->shape().height, file_->shape().width, file_->shape().channels};
  }
  std::vector<std::string> channel_names() const override { return file_->channel_names(); }

  Bitmap read(const ImageQuery& query) const override {
    const Display display = file_->display(query.item).value_or(Display());
    const Tones tones = window_.is_own()
                            ? display.own_window
                            : between(window_.centre - window_.width / 2, window_.centre + window_.width / 2);
    if (!tones && file_->shape().is_picture()) {
      return file_->read(query);
    }
    if (!tones) {
      throw InputError("{} states no window; give `window` as a centre and a width, such as [40, 400]",
                       path_.string());
    }
    // What lies beyond the image's edge is black, and not what 0 looks like in the window.
    const Region region = query.region.value_or(whole_region(shape()));
    const Region inside = overlap(region, whole_region(shape()));
    check_claimed_size(path_, {region.height, region.width, shape().channels});
    if (inside.height == 0) {
      return blank_bitmap({region.height, region.width, shape().channels});
    }
    const Bitmap values = file_->read({.item = query.item, .region = inside});
    Bitmap picture = blank_bitmap({inside.height, inside.width, values.shape.channels});
    visit_samples(values.shape.samples, [&]<typename Sample>(Sample) {
      for (size_t at = 0; at < picture.pixels.size(); ++at) {
        const double value = load_sample<Sample>(values.pixels.data(), at);
        const double tone = display.mirror ? 1 - tones(*display.mirror - value) : tones(value);
        // A missing value is black too.
        picture.pixels[at] = tone > 0 ? std::lround(255 * std::min(tone, 1.0)) : 0;
      }
    });
    return crop(std::move(picture),
                {region.top - inside.top, region.left - inside.left, region.height, region.width});
  }

 private:
  std::shared_ptr<const ImageFile> file_;
  Window window_;
  fs::path path_;
};

}  // namespace

Tones between(double black, double white) {
  return [=](double value) {
    return white > black ? (value - black) / (white - black) : value > black ? 1.0 : 0.0;
  };
}

std::shared_ptr<const ImageFile> through_window(std::shared_ptr<const ImageFile> file, Window window,
                                                const fs::path& path) {
  if (file->shape().is_picture() && !file->display(0)) {
    return file;
  }
  return std::make_shared<WindowedFile>(std::move(file), window, path);
}

}  // namespace sidelight
