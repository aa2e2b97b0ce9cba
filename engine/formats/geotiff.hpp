// What GeoTIFF and GDAL add to a TIFF file.
#pragma once

#include <optional>

#include "formats/tiff_handle.hpp"

namespace sidelight {

struct GeoTags {
  bool is_georeferenced = false;
  std::optional<double> nodata;
  /// By their index. A band without a name has an empty one, or none if it is at the end.
  std::vector<std::string> band_names;
};

/// Of the first page. Throws InputError if the nodata value is no number.
GeoTags read_geo_tags(const TiffHandle& handle, const fs::path& file);

}  // namespace sidelight
