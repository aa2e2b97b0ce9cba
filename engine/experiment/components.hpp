#pragma once

#include <set>

#include "data/sampling/neighbours.hpp"
#include "data/sets/image_part.hpp"
#include "experiment/data_sets.hpp"

namespace sidelight {

/// A part of each training image, which a multi-branch method embeds on its own branch.
struct Component {
  std::string name;
  ImageShape shape;

  /// The manifest's table for it, such as "components.nuclei".
  std::string table;
  /// The [data.*] sets of paired images and of masks, by role. Empty if it has none.
  std::map<std::string, std::string> paired_sets;
  std::map<std::string, std::string> mask_sets;
  int64_t mask_above = 0;
  bool reads_mask_alpha = true;
  bool may_stretch_masks = false;
  bool invert = false;
  Region region;
  /// Of the images that it is cut from.
  PixelFormat source;
  std::vector<int64_t> channels;
  /// Unless 0, it is cut from another image of the same group, at most this many places away.
  int64_t neighbours = 0;
};

/// The manifest's [components.*] tables; or else those that the method suggests; or else the whole image.
class Components {
 public:
  /// Decodes no image, and works when the data are absent.
  Components(Settings& settings, const DataSets& data);

  /// In the order of their names.
  const std::vector<Component>& list() const { return list_; }

  /// The component's region in images that are held at another size than `data.main.size`.
  Region region_in(ImageShape whole, const Component& component) const;

  /// For a method that embeds no components, the only one is what its second view shows. Refuses any that
  /// cannot be that.
  void need_positive(int64_t views) const;

  /// Of the opened set `role`, for a component that has `neighbours`.
  GroupNeighbours neighbours(const Component& component, const std::string& role,
                             const ImageSet& images) const;

  /// The component of each image of `images`, which is the set `role`, "main" or "side", at any size. Paired
  /// images and masks are decoded now, and shared between components, if they fit in memory.
  /// Throws MissingData or InputError, with the component's place in the manifest.
  std::shared_ptr<const ImageSet> open(const Component& component, const std::string& role,
                                       std::shared_ptr<const ImageSet> images) const;

  /// Refuses sets that are present and do not pair. Decodes nothing.
  void check_pairing() const;

  /// The [data.*] sets that components read.
  std::set<std::string> used_sets() const;

 private:
  /// One way to read a set beside the images of a role.
  struct Partners {
    std::string role;
    std::string set;
    std::optional<int64_t> mask_above;
    bool reads_mask_alpha = true;

    auto operator<=>(const Partners&) const = default;
  };

  std::shared_ptr<const ImageSet> pair(const Partners& partners, const Component& component,
                                       const ImageSet& images) const;
  std::shared_ptr<const ImageSet> load(const Partners& partners, const Component& component,
                                       const ImageSet& images) const;

  const Settings& settings_;
  const DataSets& data_;
  std::vector<Component> list_;
  /// Also by their width.
  mutable std::map<std::pair<Partners, int64_t>, std::shared_ptr<const ImageSet>> loaded_;
};

}  // namespace sidelight
