// Finds each image's partner, such as its mask, in another set.
#pragma once

#include <memory>

#include "data/sets/data_source.hpp"

namespace sidelight {

/// The partner of each of `images`, in their order and at `shape`. `images` is the opened `source`.
/// Sets are matched by id if both have ids, or else by name without extension; named sets by position.
/// Throws MissingData, or InputError with the first image that has no single partner.
std::shared_ptr<const ImageSet> open_partners(const ImageSet& images, const DataSource& source,
                                              const DataSource& partner_source, ImageShape shape);

/// Reads the headers of all pairs, and refuses the first as check_mask_shape() does.
void check_mask_shapes(const ImageSet& images, const ImageSet& masks);

}  // namespace sidelight
