#pragma once

#include "data/tables/folder_levels.hpp"

namespace sidelight {

/// How to read a file of arrays. Each may be empty.
struct ArrayChoice {
  std::string array;
  std::string axes;
  /// In the same file: a whole number for each image, or a row of them.
  std::string label_array;
};

/// Where an image has a row of labels, they become the columns label0, label1 and so on.
constexpr const char* first_of_several_labels = "label0";

/// The images in a folder or of a pattern, with the labels and splits that its levels give; or the images in
/// one file. Throws MissingData if there is nothing at the path, and otherwise InputError.
Rows list_path(const fs::path& path, const ArrayChoice& choice = {},
               CommonLevel common = CommonLevel::passed_over);

/// Throws MissingData, ending in the `advice`, if there is nothing at the path.
void require_present(const fs::path& path, const std::string& advice);

}  // namespace sidelight
