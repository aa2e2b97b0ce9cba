// The data sets that a manifest can ask for by name. Functions that take a name throw InputError, with the
// nearest valid name, if it is unknown.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/sets/data_source.hpp"

namespace sidelight {

constexpr std::string_view mnist_cifar_name = "mnist_cifar";

std::vector<std::string> named_set_names();

/// Known without the data.
ImageShape named_set_shape(const std::string& name);

/// Whether digits are drawn onto its pictures, so that their placement can be chosen.
bool named_set_has_digits(const std::string& name);

/// Whether DataSource::contamination applies to it.
bool named_set_takes_contamination(const std::string& name);

/// The stored sets that it is made from: itself, or CIFAR-10 and MNIST.
std::vector<std::string> named_set_parts(const std::string& name);

/// The folder under data_root() that holds a stored set.
std::string named_set_folder(const std::string& name);

/// The stored set whose files lie directly in `folder`, if any.
std::optional<std::string> named_set_in(const fs::path& folder);

/// $SIDELIGHT_DATA. Throws MissingData if it is unset or empty.
fs::path data_root();

/// `source.dataset` at its own shape. It is whole, unless it is contaminated: that needs the `limit`.
std::shared_ptr<const ImageSet> open_named_set(const DataSource& source);

/// Reads both splits of a stored set from `folder`. Throws InputError naming a file that is absent or wrong.
void check_named_set_files(const std::string& name, const fs::path& folder);

}  // namespace sidelight
