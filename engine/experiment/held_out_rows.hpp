// The one rule of which rows may meet: nothing that is fitted may see a scored image, a copy of one, or
// another image of its group.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "data/unreadable.hpp"

namespace sidelight {

/// What two rows can have in common.
enum class Tie { group, origin, pixels };

/// A row by its ties. One that is empty, as the pixels are until the image is read, ties it to nothing.
struct RowMarks {
  RowMarks(const ImageSet& set, int64_t index, size_t pixel_hash = 0);

  std::map<Tie, std::string> ties;
};

/// A hash of the pixels of each of those images; 0 for one that is unreadable.
std::vector<size_t> hash_pixels(UnreadableImages& images, std::span<const int64_t> rows, int threads);
/// The same for all of them.
std::vector<size_t> hash_pixels(UnreadableImages& images, int threads);

/// Rows that are scored.
class HeldOutRows {
 public:
  /// `index` is what find() gives back.
  void add(const RowMarks& row, int64_t index);

  /// The first held-out row that has that tie with this one.
  std::optional<int64_t> find(const RowMarks& row, Tie tie) const;
  /// Whether the row has no tie with any of them, and so may be fitted on.
  bool admits(const RowMarks& row) const;

 private:
  std::map<Tie, std::unordered_map<std::string, int64_t>> first_with_;
};

/// For each image, the number of its group, from 0 on. An image without one is a group of its own.
Integers number_groups(const ImageSet& set);

}  // namespace sidelight
