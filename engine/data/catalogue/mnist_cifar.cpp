#include "data/catalogue/mnist_cifar.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/random.hpp"
#include "data/catalogue/cifar.hpp"
#include "data/catalogue/mnist.hpp"

namespace sidelight {
namespace {

using Indices = std::vector<int64_t>;
using ClassPair = std::array<int64_t, 2>;

// Not the run's seed: every run must see the same data set.
constexpr uint64_t shuffle_seed = 0;
constexpr ClassPair zero_and_one{0, 1};
constexpr ClassPair automobile_and_truck{1, 9};
constexpr ClassPair bird_and_cat{2, 3};

Indices images_of_class(const ImageSet& set, int64_t label, std::string_view set_name) {
  Indices indices;
  for (int64_t index = 0; index < set.size(); ++index) {
    if (set.label(index) == label) {
      indices.push_back(index);
    }
  }
  if (indices.empty()) {
    throw InputError("mnist_cifar needs class {0} of {1}, and its files have none; use the whole of {1}",
                     label, set_name);
  }
  return indices;
}

/// Images of the two classes in turn, until one runs out.
Indices alternate_classes(const ImageSet& set, ClassPair classes, std::string_view set_name) {
  const Indices first = images_of_class(set, classes[0], set_name);
  const Indices second = images_of_class(set, classes[1], set_name);
  Indices indices;
  for (size_t i = 0; i < std::min(first.size(), second.size()); ++i) {
    indices.insert(indices.end(), {first[i], second[i]});
  }
  return indices;
}

Indices shuffled(const Indices& indices, std::string_view stream) {
  Indices result = Random(shuffle_seed, stream).permutation(std::ssize(indices));
  for (int64_t& position : result) {
    position = indices[position];
  }
  return result;
}

class StackedSet : public ImageSet {
 public:
  StackedSet(std::shared_ptr<const ImageSet> digits, std::shared_ptr<const ImageSet> pictures,
             std::string title, MnistCifarVariant variant)
      : digits_(std::move(digits)),
        pictures_(std::move(pictures)),
        title_(std::move(title)),
        digit_indices_(alternate_classes(*digits_, zero_and_one, "MNIST")),
        picture_indices_(alternate_classes(
            *pictures_, variant.new_pictures ? bird_and_cat : automobile_and_truck, "CIFAR-10")) {
    const size_t count = std::min(digit_indices_.size(), picture_indices_.size());
    digit_indices_.resize(count);
    picture_indices_.resize(count);
    if (variant.randomised == MnistCifarVariant::Randomised::mnist) {
      digit_indices_ = shuffled(digit_indices_, title_);
    } else if (variant.randomised == MnistCifarVariant::Randomised::cifar) {
      picture_indices_ = shuffled(picture_indices_, title_);
    }
  }

  int64_t size() const override { return std::ssize(digit_indices_); }
  ImageShape shape() const override { return mnist_cifar_shape; }
  std::string name(int64_t index) const override { return fmt::format("{}/{}", title_, index); }
  const std::vector<std::string>& classes() const override { return classes_; }
  int64_t label(int64_t index) const override { return index % 2; }

  void read(int64_t index, std::span<uint8_t> pixels) const override {
    draw_digit(digit_indices_[index], pixels.first(cifar_shape.bytes()));
    pictures_->read(picture_indices_[index], pixels.subspan(cifar_shape.bytes()));
  }

 private:
  void draw_digit(int64_t digit_index, std::span<uint8_t> half) const {
    constexpr int64_t margin = (cifar_shape.width - mnist_shape.width) / 2;
    std::vector<uint8_t> digit(mnist_shape.bytes());
    digits_->read(digit_index, digit);
    std::ranges::fill(half, 0);
    for (int64_t y = 0; y < mnist_shape.height; ++y) {
      for (int64_t x = 0; x < mnist_shape.width; ++x) {
        const int64_t place = (margin + y) * cifar_shape.width + margin + x;
        std::fill_n(&half[place * cifar_shape.channels], cifar_shape.channels,
                    digit[y * mnist_shape.width + x]);
      }
    }
  }

  std::shared_ptr<const ImageSet> digits_;
  std::shared_ptr<const ImageSet> pictures_;
  std::string title_;
  Indices digit_indices_;
  Indices picture_indices_;
  std::vector<std::string> classes_{"0", "1"};
};

}  // namespace

std::shared_ptr<const ImageSet> stack_digits_on_pictures(std::shared_ptr<const ImageSet> digits,
                                                         std::shared_ptr<const ImageSet> pictures,
                                                         std::string title, MnistCifarVariant variant) {
  return std::make_shared<StackedSet>(std::move(digits), std::move(pictures), std::move(title), variant);
}

}  // namespace sidelight
