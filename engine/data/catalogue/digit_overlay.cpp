#include "data/catalogue/digit_overlay.hpp"

#include <fmt/format.h>

#include <cmath>
#include <map>

#include "base/error.hpp"
#include "base/random.hpp"
#include "formats/resize.hpp"

namespace sidelight {
namespace {

// Not the run's seed: every run must see the same data set.
constexpr uint64_t overlay_seed = 0;
constexpr double smallest_scale = 0.5;

class OverlaidSet : public ImageSet {
 public:
  OverlaidSet(std::shared_ptr<const ImageSet> backgrounds, std::shared_ptr<const ImageSet> digits,
              DigitOverlay overlay)
      : backgrounds_(std::move(backgrounds)),
        digits_(std::move(digits)),
        overlay_(std::move(overlay)),
        examples_(digits_->classes().size()) {
    for (int64_t index = 0; index < digits_->size(); ++index) {
      examples_[digits_->label(index)].push_back(index);
    }
    for (size_t digit = 0; digit < examples_.size(); ++digit) {
      if (examples_[digit].empty()) {
        throw InputError("{} needs every digit, and its MNIST label file has no {}; use the whole of MNIST",
                         overlay_.title, digit);
      }
    }
    for (int64_t side = scaled_side(smallest_scale); side <= scaled_side(1); ++side) {
      resizers_.try_emplace(side, digits_->shape(), side, side);
    }
  }

  int64_t size() const override { return backgrounds_->size(); }
  ImageShape shape() const override { return backgrounds_->shape(); }
  std::string name(int64_t index) const override { return fmt::format("{}/{}", overlay_.title, index); }
  const std::vector<std::string>& classes() const override { return digits_->classes(); }
  int64_t label(int64_t index) const override { return choose(index).digit; }

  void read(int64_t index, std::span<uint8_t> pixels) const override {
    const Choice choice = choose(index);
    std::vector<uint8_t> example(digits_->shape().bytes());
    digits_->read(choice.example, example);
    const std::vector<float> ink = resizers_.at(choice.side)(example);

    backgrounds_->read(index, pixels);
    const ImageShape canvas = shape();
    for (int64_t y = 0; y < choice.side; ++y) {
      for (int64_t x = 0; x < choice.side; ++x) {
        const float opacity = ink[y * choice.side + x] / 255;
        if (opacity == 0) {
          continue;
        }
        const int64_t place = (choice.top + y) * canvas.width + choice.left + x;
        for (uint8_t& value : pixels.subspan(place * canvas.channels, canvas.channels)) {
          value = nearest_byte((1 - opacity) * static_cast<float>(value) + opacity * 255);
        }
      }
    }
  }

 private:
  struct Choice {
    int64_t digit = 0;
    int64_t example = 0;
    int64_t side = 0;
    int64_t top = 0;
    int64_t left = 0;
  };

  int64_t scaled_side(double scale) const {
    return std::llround(scale * static_cast<double>(digits_->shape().height));
  }

  // The place is drawn last, so that centring changes nothing else.
  Choice choose(int64_t index) const {
    Random random(overlay_seed, overlay_.title, 0, index);
    Choice choice;
    choice.digit = overlay_.correlated ? backgrounds_->label(index) : random.below(std::ssize(examples_));
    const std::vector<int64_t>& examples = examples_[choice.digit];
    choice.example = examples[random.below(std::ssize(examples))];
    choice.side = scaled_side(random.uniform(smallest_scale, 1));
    const auto offset = [&](int64_t room) { return overlay_.centred ? room / 2 : random.below(room + 1); };
    choice.top = offset(shape().height - choice.side);
    choice.left = offset(shape().width - choice.side);
    return choice;
  }

  std::shared_ptr<const ImageSet> backgrounds_;
  std::shared_ptr<const ImageSet> digits_;
  DigitOverlay overlay_;
  /// For each digit, the indices of its images.
  std::vector<std::vector<int64_t>> examples_;
  /// By the side of the result.
  std::map<int64_t, Resizer> resizers_;
};

}  // namespace

std::shared_ptr<const ImageSet> overlay_digits(std::shared_ptr<const ImageSet> backgrounds,
                                               std::shared_ptr<const ImageSet> digits, DigitOverlay overlay) {
  return std::make_shared<OverlaidSet>(std::move(backgrounds), std::move(digits), std::move(overlay));
}

}  // namespace sidelight
