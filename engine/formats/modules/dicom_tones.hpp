// What the numbers of a DICOM frame mean: its rescale, its window and its palette.
#pragma once

#include "formats/modules/dicom_file.hpp"
#include "formats/window.hpp"

namespace sidelight {

struct DicomTable {
  /// `is_signed` says whether the first number that it maps is. Throws InputError.
  DicomTable(const DicomItem& item, const DcmTagKey& descriptor, const DcmTagKey& data, bool is_signed);

  /// Numbers beyond its ends get the entries there.
  double operator()(double number) const;

  int64_t first = 0;
  int64_t bits = 0;
  std::vector<uint16_t> entries;
};

/// From stored numbers to measurements, such as Hounsfield units.
struct DicomRescale {
  DicomRescale(const DicomItem& item, bool is_signed);

  bool is_identity() const { return !table && slope == 1 && intercept == 0; }
  double operator()(double number) const { return table ? (*table)(number) : number * slope + intercept; }

  double slope = 1;
  double intercept = 0;
  std::optional<DicomTable> table;
};

/// The first window that the item states, or else its first table for the same. Empty if it has neither.
Tones dicom_window(const DicomItem& item, bool is_signed);

/// The tables of red, green and blue, with entries of 8 bits.
std::vector<DicomTable> dicom_palette(const DicomItem& item, bool is_signed);

}  // namespace sidelight
