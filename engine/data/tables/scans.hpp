// DICOM and NIfTI files, whose headers say how many rows each is, and whose they are.
#pragma once

#include "data/tables/sheet.hpp"

namespace sidelight {

/// These columns exist only between the two steps below.
namespace column {
/// As the file states it.
constexpr const char* patient = ".patient";
/// How many images the row's file holds. Empty for one.
constexpr const char* slices = ".slices";
}  // namespace column

/// Reads the header of each scan, and opens no file whose name is that of another format. Leaves out the
/// listed files that are no images. One that cannot be opened is reported when it is read.
void read_scan_headers(Sheet& sheet);

/// For a run of 1.0.0, which passed over the scans among a folder's pictures.
void leave_out_scans(Sheet& sheet);

/// Gives each slice or frame a row, unless the rows `are_regions`, which could be of any of them.
void list_slices(Sheet& sheet, bool are_regions);

}  // namespace sidelight
