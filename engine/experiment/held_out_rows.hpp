// The one rule of which rows may meet: nothing that is fitted may see a scored image, a copy of one, a region
// that overlaps one, or another image of its group.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "data/sets/unreadable.hpp"

namespace sidelight {

/// What two rows can have in common.
enum class Tie { origin, pixels, group };

/// A row by its ties, as hashes. One that is 0 ties it to nothing.
struct RowMarks {
  static RowMarks of(const Origin& origin, uint64_t pixel_hash = 0);

  uint64_t group = 0;
  uint64_t pixels = 0;
  uint64_t image = 0;
  /// Empty for the whole image.
  Region region;
};

using Marks = std::vector<RowMarks>;

/// `pixel_hashes` is empty, or has one for each image.
Marks marks_of(const ImageSet& set, std::span<const uint64_t> pixel_hashes = {});

/// A hash of each image's pixels. It is 0 for one that is unreadable, or of one colour, as many unrelated
/// images are.
std::vector<uint64_t> hash_pixels(UnreadableImages& images, int threads);

/// Rows that others must be kept apart from.
class HeldOutRows {
 public:
  explicit HeldOutRows(const Marks& rows);

  /// The closest tie that the row has with any of them.
  std::optional<Tie> find_tie(const RowMarks& row) const;
  bool admits(const RowMarks& row) const { return !find_tie(row); }

 private:
  /// The rows of one image.
  struct Parts {
    bool has_whole = false;
    /// At least the longest side of any.
    int64_t reach = 1;
    /// By their top over `reach`, and their left.
    std::multimap<std::pair<int64_t, int64_t>, Region> regions;

    bool overlap(const Region& region) const;
  };

  std::unordered_set<uint64_t> groups_;
  std::unordered_set<uint64_t> pixels_;
  std::unordered_map<uint64_t, Parts> images_;
};

/// The same images, with the groups joined that have a copy of one image, and a group for any other copies.
std::shared_ptr<const ImageSet> with_copies_grouped(std::shared_ptr<const ImageSet> set, const Marks& marks);

/// For each image, the number of its group, from 0 on. An image without one is a group of its own.
Integers number_groups(const ImageSet& set);

}  // namespace sidelight
