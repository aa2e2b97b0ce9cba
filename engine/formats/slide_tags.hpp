// What marks a file as a scanner's slide, and what a TIFF file says about the size of its pixels.
#pragma once

#include "formats/image_file.hpp"
#include "formats/tiff_handle.hpp"

namespace sidelight {

/// Such as .svs, which only slides have.
bool has_slide_extension(std::string_view file);
/// Whether only OpenSlide can read it, as its name or its first bytes show.
bool needs_openslide(const fs::path& file, std::string_view start);
/// Whether a scanner wrote it in a form of its own. The handle must be at its first page.
bool is_scanners_tiff(const TiffHandle& handle, const std::string& description);

/// Likewise at its first page. Zeros unless it states a size that a microscope could have.
PixelSize read_pixel_size(const TiffHandle& handle, const std::string& description);
/// Zeros for one that is meant for a screen or a printer, such as 72 to the inch.
PixelSize if_microscopic(PixelSize size);
/// What scanners roughly have with that objective: 0.5 micrometres at 20 times.
PixelSize pixel_size_at(double magnification);

}  // namespace sidelight
