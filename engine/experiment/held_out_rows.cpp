#include "experiment/held_out_rows.hpp"

#include <boost/pending/disjoint_sets.hpp>

#include <algorithm>

#include "base/context.hpp"
#include "base/parallel.hpp"
#include "base/random.hpp"
#include "data/sets/derived_set.hpp"

namespace sidelight {
namespace {

bool do_overlap(const Region& a, const Region& b) {
  return a.top < b.top + b.height && b.top < a.top + a.height && a.left < b.left + b.width &&
         b.left < a.left + a.width;
}

/// Rounds down, also for a region that starts above its image.
int64_t band_of(int64_t top, int64_t reach) {
  return (top >= 0 ? top : top - reach + 1) / reach;
}

class RegroupedSet : public DerivedSet {
 public:
  /// `deputies` has for each image the one that its group is named after, or -1 to leave it as it is.
  RegroupedSet(std::shared_ptr<const ImageSet> set, Integers deputies)
      : DerivedSet(std::move(set)), deputies_(std::move(deputies)) {}

  std::string group(int64_t index) const override {
    const int64_t deputy = deputies_[index];
    const std::string own = source().group(deputy < 0 ? index : deputy);
    return deputy >= 0 && own.empty() ? source().name(deputy) : own;
  }

 private:
  Integers deputies_;
};

}  // namespace

RowMarks RowMarks::of(const Origin& origin, uint64_t pixel_hash) {
  return {origin.group.empty() ? 0 : stable_hash(origin.group), pixel_hash, stable_hash(origin.image),
          origin.region};
}

Marks marks_of(const ImageSet& set, std::span<const uint64_t> pixel_hashes) {
  Marks marks(set.size());
  for (int64_t index = 0; index < set.size(); ++index) {
    marks[index] = RowMarks::of(set.origin(index), pixel_hashes.empty() ? 0 : pixel_hashes[index]);
  }
  return marks;
}

std::vector<uint64_t> hash_pixels(UnreadableImages& images, int threads) {
  const ImageShape shape = images.set().shape();
  const size_t pixel_bytes = shape.channels * size_of(shape.samples);
  std::vector<uint64_t> hashes(images.set().size());
  for_each_index("Reading images", std::ssize(hashes), threads, [&](int64_t row) {
    throw_if_stop_requested();
    std::vector<uint8_t> pixels(shape.bytes());
    const std::string_view bytes(reinterpret_cast<const char*>(pixels.data()), pixels.size());
    if (images.try_read(row, pixels) && !bytes.starts_with(bytes.substr(pixel_bytes))) {
      hashes[row] = stable_hash(bytes);
    }
  });
  return hashes;
}

HeldOutRows::HeldOutRows(const Marks& rows) {
  for (const RowMarks& row : rows) {
    groups_.insert(row.group);
    pixels_.insert(row.pixels);
    Parts& parts = images_[row.image];
    parts.has_whole |= row.region.height == 0;
    parts.reach = std::max({parts.reach, row.region.height, row.region.width});
  }
  groups_.erase(0);
  pixels_.erase(0);
  for (const RowMarks& row : rows) {
    if (Parts& parts = images_[row.image]; !parts.has_whole) {
      parts.regions.emplace(std::pair(band_of(row.region.top, parts.reach), row.region.left), row.region);
    }
  }
}

bool HeldOutRows::Parts::overlap(const Region& region) const {
  if (has_whole || region.height == 0) {
    return true;
  }
  const int64_t last_band =
      std::min(band_of(region.top + region.height, reach), regions.rbegin()->first.first);
  for (int64_t band = band_of(region.top, reach) - 1; band <= last_band; ++band) {
    const auto first = regions.lower_bound({band, region.left - reach});
    const auto last = regions.lower_bound({band, region.left + region.width});
    if (std::any_of(first, last, [&](const auto& near) { return do_overlap(near.second, region); })) {
      return true;
    }
  }
  return false;
}

std::optional<Tie> HeldOutRows::find_tie(const RowMarks& row) const {
  if (const auto parts = images_.find(row.image);
      parts != images_.end() && parts->second.overlap(row.region)) {
    return Tie::origin;
  }
  if (pixels_.contains(row.pixels)) {
    return Tie::pixels;
  }
  return groups_.contains(row.group) ? std::optional(Tie::group) : std::nullopt;
}

std::shared_ptr<const ImageSet> with_copies_grouped(std::shared_ptr<const ImageSet> set, const Marks& marks) {
  boost::disjoint_sets_with_storage<> joined(marks.size());
  std::unordered_map<uint64_t, size_t> first_with;
  std::vector<size_t> copies;
  for (size_t row = 0; row < marks.size(); ++row) {
    if (marks[row].group != 0) {
      joined.union_set(row, first_with.try_emplace(marks[row].group, row).first->second);
    }
    if (const size_t first = first_with.try_emplace(marks[row].pixels, row).first->second;
        marks[row].pixels != 0 && first != row) {
      joined.union_set(row, first);
      copies.push_back(row);
    }
  }
  if (copies.empty()) {
    return set;
  }
  std::unordered_map<size_t, int64_t> deputy_of;
  for (const size_t row : copies) {
    deputy_of.try_emplace(joined.find_set(row), row);
  }
  Integers deputies(marks.size());
  for (size_t row = 0; row < marks.size(); ++row) {
    const auto found = deputy_of.find(joined.find_set(row));
    deputies[row] = found == deputy_of.end() ? -1 : found->second;
  }
  return std::make_shared<RegroupedSet>(std::move(set), std::move(deputies));
}

Integers number_groups(const ImageSet& set) {
  std::map<std::string, int64_t> numbers;
  Integers groups(set.size());
  int64_t count = 0;
  for (int64_t index = 0; index < set.size(); ++index) {
    const std::string group = set.group(index);
    groups[index] = group.empty() ? count : numbers.try_emplace(group, count).first->second;
    count = std::max(count, groups[index] + 1);
  }
  return groups;
}

}  // namespace sidelight
