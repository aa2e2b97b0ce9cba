#pragma once

#include "base/random.hpp"
#include "data/sets/image_set.hpp"

namespace sidelight {

/// Finds other images of an image's group, such as the frames around it in its video.
class GroupNeighbours {
 public:
  /// A group's images stand in the set's order, or in that of their names, with numbers by their value.
  GroupNeighbours(const ImageSet& images, int64_t reach, bool sorts_by_name);

  bool are_all_alone() const;
  /// Any that is at most the reach away, each as likely. An image that has none gets itself.
  int64_t draw(int64_t index, Random& random) const;

 private:
  /// Places in the order: an image's own, and the range of those within its reach.
  struct Window {
    int64_t own;
    int64_t first;
    int64_t last;
  };

  /// The images, group by group.
  std::vector<int64_t> order_;
  /// For each image.
  std::vector<Window> windows_;
};

}  // namespace sidelight
