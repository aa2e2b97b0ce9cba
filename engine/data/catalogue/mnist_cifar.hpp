// A digit above a picture, each of which tells the class: MNIST-CIFAR of "The Pitfalls of Simplicity Bias in
// Neural Networks".
#pragma once

#include <memory>

#include "data/sets/image_set.hpp"

namespace sidelight {

constexpr ImageShape mnist_cifar_shape{64, 32, 3};

struct MnistCifarVariant {
  /// The half that is shuffled across the classes, so that it says nothing about the label.
  enum class Randomised { none, mnist, cifar };

  Randomised randomised = Randomised::none;
  /// Birds and cats, instead of automobiles and trucks.
  bool new_pictures = false;
};

/// Pairs zeros and ones from MNIST with two classes of CIFAR-10, using no image twice. The two classes
/// alternate. `title` names the images and keys the shuffle. Throws InputError if a class has no image.
std::shared_ptr<const ImageSet> stack_digits_on_pictures(std::shared_ptr<const ImageSet> digits,
                                                         std::shared_ptr<const ImageSet> pictures,
                                                         std::string title, MnistCifarVariant variant);

}  // namespace sidelight
