#include "experiment/held_out_rows.hpp"

#include <algorithm>
#include <numeric>

#include "base/parallel.hpp"

namespace sidelight {

RowMarks::RowMarks(const ImageSet& set, int64_t index, size_t pixel_hash)
    : ties{{Tie::group, set.group(index)},
           {Tie::origin, set.origin(index)},
           {Tie::pixels, pixel_hash == 0 ? "" : std::to_string(pixel_hash)}} {}

std::vector<size_t> hash_pixels(UnreadableImages& images, std::span<const int64_t> rows, int threads) {
  std::vector<size_t> hashes(rows.size());
  for_each_index(std::ssize(rows), threads, [&](int64_t place) {
    std::vector<uint8_t> pixels(images.set().shape().bytes());
    if (images.try_read(rows[place], pixels)) {
      hashes[place] =
          std::hash<std::string_view>()({reinterpret_cast<const char*>(pixels.data()), pixels.size()});
    }
  });
  return hashes;
}

std::vector<size_t> hash_pixels(UnreadableImages& images, int threads) {
  Integers rows(images.set().size());
  std::iota(rows.begin(), rows.end(), 0);
  return hash_pixels(images, rows, threads);
}

void HeldOutRows::add(const RowMarks& row, int64_t index) {
  for (const auto& [tie, mark] : row.ties) {
    if (!mark.empty()) {
      first_with_[tie].try_emplace(mark, index);
    }
  }
}

std::optional<int64_t> HeldOutRows::find(const RowMarks& row, Tie tie) const {
  if (!first_with_.contains(tie)) {
    return std::nullopt;
  }
  const auto& marks = first_with_.at(tie);
  const auto found = marks.find(row.ties.at(tie));
  return found == marks.end() ? std::nullopt : std::optional(found->second);
}

bool HeldOutRows::admits(const RowMarks& row) const {
  return std::ranges::none_of(row.ties, [&](const auto& tied) { return find(row, tied.first).has_value(); });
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
