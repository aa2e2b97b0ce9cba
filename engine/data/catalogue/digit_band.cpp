#include "data/catalogue/digit_band.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "data/catalogue/cifar.hpp"
#include "data/catalogue/mnist.hpp"

namespace sidelight {
namespace {

class BandedSet : public ImageSet {
 public:
  BandedSet(std::shared_ptr<const ImageSet> pictures, std::shared_ptr<const ImageSet> digits,
            std::string title, bool is_labelled_by_digit)
      : pictures_(std::move(pictures)),
        digits_(std::move(digits)),
        labelled_(is_labelled_by_digit ? digits_ : pictures_),
        title_(std::move(title)) {}

  int64_t size() const override { return std::min(pictures_->size(), digits_->size()); }
  ImageShape shape() const override { return digit_band_shape; }
  std::string name(int64_t index) const override { return fmt::format("{}/{}", title_, index); }
  const std::vector<std::string>& classes() const override { return labelled_->classes(); }
  int64_t label(int64_t index) const override { return labelled_->label(index); }

  void read(int64_t index, std::span<uint8_t> pixels) const override {
    constexpr int64_t bands = digit_band_shape.channels;
    constexpr int64_t margin = (cifar_shape.width - mnist_shape.width) / 2;
    std::vector<uint8_t> picture(cifar_shape.bytes());
    std::vector<uint8_t> digit(mnist_shape.bytes());
    pictures_->read(index, picture);
    digits_->read(index, digit);
    std::vector<uint16_t> samples(pixels.size() / sizeof(uint16_t));
    for (int64_t place = 0; place < cifar_shape.height * cifar_shape.width; ++place) {
      std::copy_n(&picture[place * cifar_shape.channels], cifar_shape.channels, &samples[place * bands]);
    }
    for (int64_t y = 0; y < mnist_shape.height; ++y) {
      for (int64_t x = 0; x < mnist_shape.width; ++x) {
        const int64_t place = (margin + y) * cifar_shape.width + margin + x;
        samples[place * bands + cifar_shape.channels] = digit[y * mnist_shape.width + x];
      }
    }
    std::memcpy(pixels.data(), samples.data(), pixels.size());
  }

 private:
  std::shared_ptr<const ImageSet> pictures_;
  std::shared_ptr<const ImageSet> digits_;
  std::shared_ptr<const ImageSet> labelled_;
  std::string title_;
};

}  // namespace

std::shared_ptr<const ImageSet> add_digit_band(std::shared_ptr<const ImageSet> pictures,
                                               std::shared_ptr<const ImageSet> digits, std::string title,
                                               bool is_labelled_by_digit) {
  return std::make_shared<BandedSet>(std::move(pictures), std::move(digits), std::move(title),
                                     is_labelled_by_digit);
}

}  // namespace sidelight
