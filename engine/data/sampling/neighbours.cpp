#include "data/sampling/neighbours.hpp"

#include <algorithm>
#include <map>

#include "data/rows/spelling.hpp"

namespace sidelight {

GroupNeighbours::GroupNeighbours(const ImageSet& images, int64_t reach, bool sorts_by_name)
    : windows_(images.size()) {
  std::map<std::string, std::vector<std::pair<std::string, int64_t>>> groups;
  for (int64_t index = 0; index < images.size(); ++index) {
    groups[images.group(index)].emplace_back(sorts_by_name ? images.name(index) : "", index);
  }
  for (auto& [group, members] : groups) {
    std::ranges::stable_sort(
        members, [](const auto& a, const auto& b) { return precedes_naturally(a.first, b.first); });
    const int64_t first = std::ssize(order_);
    const int64_t last = first + std::ssize(members) - 1;
    const int64_t within = group.empty() ? 0 : reach;
    for (const auto& [name, index] : members) {
      const int64_t own = std::ssize(order_);
      windows_[index] = {own, std::max(first, own - within), std::min(last, own + within)};
      order_.push_back(index);
    }
  }
}

bool GroupNeighbours::are_all_alone() const {
  return std::ranges::all_of(windows_, [](const Window& window) { return window.first == window.last; });
}

int64_t GroupNeighbours::draw(int64_t index, Random& random) const {
  const auto [own, first, last] = windows_[index];
  if (first == last) {
    return index;
  }
  const int64_t place = first + random.below(last - first);
  return order_[place < own ? place : place + 1];
}

}  // namespace sidelight
