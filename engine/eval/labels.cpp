#include "eval/labels.hpp"

#include <algorithm>

#include "data/rows/spelling.hpp"
#include "experiment/label_checks.hpp"

namespace sidelight {

Classes Classes::of_fit_set(const ImageSet& set) {
  const std::set<std::string> used = labels_in_use(set);
  Classes classes{{used.begin(), used.end()}, std::ssize(used), set.is_multi_label()};
  std::ranges::sort(classes.names, precedes_naturally);
  return classes;
}

Truths Classes::number(const ImageSet& set) {
  std::map<std::string, int64_t> numbers;
  // Another set may spell a class in another way.
  std::map<std::string, int64_t> by_spelling;
  for (const std::string& name : names) {
    by_spelling.emplace(spelling_key(name), std::ssize(numbers));
    numbers.emplace(name, std::ssize(numbers));
  }
  Truths truths(set.size());
  for (int64_t index = 0; index < set.size(); ++index) {
    for (const std::string& name : set.labels(index)) {
      const auto [entry, is_new] = numbers.try_emplace(name, std::ssize(names));
      if (is_new) {
        entry->second = by_spelling.try_emplace(spelling_key(name), entry->second).first->second;
      }
      if (entry->second == std::ssize(names)) {
        names.push_back(name);
      }
      truths[index].push_back(entry->second);
    }
    std::ranges::sort(truths[index]);
  }
  return truths;
}

Integers Classes::decide(const Numbers& scores) const {
  if (!is_multi_label) {
    return {std::ranges::max_element(scores) - scores.begin()};
  }
  Integers chosen;
  for (int64_t label = 0; label < std::ssize(scores); ++label) {
    if (scores[label] > 0.5) {
      chosen.push_back(label);
    }
  }
  return chosen;
}

ClassWeights::ClassWeights(const Classes& classes, const Truths& truths, bool is_balanced)
    : with(classes.known, 1), without(classes.known, 1) {
  if (!is_balanced) {
    return;
  }
  Numbers counts(classes.known);
  for (const Integers& labels : truths) {
    for (const int64_t label : labels) {
      ++counts[label];
    }
  }
  const auto images = static_cast<double>(truths.size());
  const auto present = static_cast<double>(classes.known - std::ranges::count(counts, 0));
  for (int64_t label = 0; label < classes.known; ++label) {
    with[label] = images / ((classes.is_multi_label ? 2 : present) * std::max(counts[label], 1.0));
    without[label] = images / (2 * std::max(images - counts[label], 1.0));
  }
}

}  // namespace sidelight
