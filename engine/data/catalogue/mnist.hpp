// MNIST (LeCun, Cortes and Burges), in its IDX files.
#pragma once

#include <memory>

#include "base/files.hpp"
#include "data/sets/image_set.hpp"

namespace sidelight {

constexpr ImageShape mnist_shape{28, 28, 1};

/// `split` is "train" or "test", and the files may be gzipped. Throws InputError naming a file that is
/// wrong. While a set is alive, opening the same unchanged files again returns that set.
std::shared_ptr<const ImageSet> open_mnist(const fs::path& folder, const std::string& split);

}  // namespace sidelight
