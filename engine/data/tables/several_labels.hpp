// Sets in which an image has any number of labels. Each function replaces column::label by column::labels.
#pragma once

#include "data/tables/sheet.hpp"

namespace sidelight {

/// Each column is a label, which the rows have where it holds 1, true or yes.
void label_by_flags(Sheet& sheet, const std::vector<std::string>& columns);

/// Splits each cell of the label column at one character.
void split_labels(Sheet& sheet, char separator);

/// Does as label_by_flags for an array's row of labels, if all of them are 0 or 1.
void label_by_array_flags(Sheet& sheet);

/// If each image has exactly one of the several labels, makes that its class.
void read_one_hot_labels(Sheet& sheet);

}  // namespace sidelight
