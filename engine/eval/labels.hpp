// Labels as numbers, and what a classifier says about them.
#pragma once

#include "data/sets/image_set.hpp"

namespace sidelight {

/// For each image, its classes: one, unless the set has several labels an image.
using Truths = std::vector<Integers>;

/// For each image, a score for each class that the classifier knows.
using ClassScores = std::vector<Numbers>;

/// Numbers classes by name, since sets may list different ones.
struct Classes {
  /// Those of the fit set come first, sorted with numbers by value.
  std::vector<std::string> names;
  /// How many those are.
  int64_t known = 0;
  bool is_multi_label = false;

  static Classes of_fit_set(const ImageSet& set);

  /// Adds the classes that are new.
  Truths number(const ImageSet& set);

  /// The first class with the highest score; or, for several labels, those above a half.
  Integers decide(const Numbers& scores) const;
};

/// What an image counts for in a class's loss or vote, if it has the class and if it has not.
struct ClassWeights {
  /// If balanced, each class weighs the same in all; for several labels, so do a label's two sides.
  ClassWeights(const Classes& classes, const Truths& truths, bool is_balanced);

  Numbers with;
  Numbers without;
};

template <typename Item>
std::vector<Item> select_items(const std::vector<Item>& items, const Integers& chosen) {
  std::vector<Item> selected;
  selected.reserve(chosen.size());
  for (const int64_t index : chosen) {
    selected.push_back(items[index]);
  }
  return selected;
}

}  // namespace sidelight
