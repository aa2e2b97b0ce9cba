// What the pages of a TIFF file mean, by the conventions of OME, ImageJ and tifffile.
#pragma once

#include "formats/tiff_handle.hpp"

namespace sidelight {

struct TiffStack {
  /// At full resolution, and all of one size and type.
  std::vector<TiffPage> pages;
  /// Otherwise the pages are the channels of one image.
  bool pages_are_images = false;
  /// Whether one of those conventions describes the file, which marks it as scientific data.
  bool is_described = false;
  std::vector<std::string> channel_names;
  /// Of each sample, by an OME description. 0 if there is none.
  int64_t significant_bits = 0;
};

/// `axes` is "CHW" or "NHW" to say what several pages are, or empty. Throws InputError if that is unclear.
TiffStack arrange_pages(const std::vector<TiffPage>& pages, const std::string& description,
                        const std::string& axes, const fs::path& file);

}  // namespace sidelight
