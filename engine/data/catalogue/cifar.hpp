// CIFAR-10 and CIFAR-100 (Krizhevsky, 2009), in their binary form.
#pragma once

#include <memory>

#include "base/files.hpp"
#include "data/sets/image_set.hpp"

namespace sidelight {

constexpr ImageShape cifar_shape{32, 32, 3};

/// `split` is "train" or "test". Checks every label, and throws InputError naming a file that is wrong.
std::shared_ptr<const ImageSet> open_cifar10(const fs::path& folder, const std::string& split);

/// The same for CIFAR-100, with its fine labels.
std::shared_ptr<const ImageSet> open_cifar100(const fs::path& folder, const std::string& split);

}  // namespace sidelight
