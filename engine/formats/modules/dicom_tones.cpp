#include "formats/modules/dicom_tones.hpp"

#include <algorithm>
#include <cmath>

#include "formats/byte_order.hpp"

namespace sidelight {

DicomTable::DicomTable(const DicomItem& item, const DcmTagKey& descriptor, const DcmTagKey& data,
                       bool is_signed) {
  const std::string described = item.bytes(descriptor);
  const std::string content = item.bytes(data);
  const int64_t stated = little_endian_at(described, 0, 2);
  const size_t count = stated == 0 ? 1 << 16 : stated;
  first = little_endian_at(described, 2, 2);
  first = is_signed ? static_cast<int16_t>(first) : first;
  bits = little_endian_at(described, 4, 2);
  // Entries of 8 bits are packed, or else padded to 16.
  const size_t entry_bytes = content.size() >= 2 * count ? 2 : 1;
  item.require(bits >= 8 && bits <= 16 && content.size() >= (bits > 8 ? 2 : 1) * count,
               "a lookup table is not as it is described");
  for (size_t index = 0; index < count; ++index) {
    entries.push_back(little_endian_at(content, index * entry_bytes, entry_bytes));
  }
}

double DicomTable::operator()(double number) const {
  const double place = std::isnan(number) ? 0 : number - static_cast<double>(first);
  return entries[static_cast<size_t>(std::clamp(place, 0.0, static_cast<double>(entries.size() - 1)))];
}

DicomRescale::DicomRescale(const DicomItem& item, bool is_signed)
    : slope(item.number(DCM_RescaleSlope).value_or(item.number(DCM_DoseGridScaling).value_or(1))),
      intercept(item.number(DCM_RescaleIntercept).value_or(0)) {
  item.require(slope != 0, "its rescale slope is 0");
  if (const DicomItem stated = item.first(DCM_ModalityLUTSequence); !stated.is_absent()) {
    table.emplace(stated, DCM_LUTDescriptor, DCM_LUTData, is_signed);
  }
}

Tones dicom_window(const DicomItem& item, bool is_signed) {
  const std::optional<double> centre = item.number(DCM_WindowCenter);
  const double width = item.number(DCM_WindowWidth).value_or(0);
  if (centre && width > 0) {
    const std::string function = item.text(DCM_VOILUTFunction);
    if (function == "SIGMOID") {
      return [middle = *centre, width](double value) {
        return 1 / (1 + std::exp(-4 * (value - middle) / width));
      };
    }
    // The usual function counts whole numbers, of which the highest is white.
    return between(*centre - width / 2,
                   *centre + width / 2 - (function == "LINEAR_EXACT" || width < 1 ? 0 : 1));
  }
  const DicomItem stated = item.first(DCM_VOILUTSequence);
  if (stated.is_absent()) {
    return {};
  }
  DicomTable table(stated, DCM_LUTDescriptor, DCM_LUTData, is_signed);
  const auto white = static_cast<double>((1 << table.bits) - 1);
  return [table = std::move(table), white](double value) { return table(value) / white; };
}

std::vector<DicomTable> dicom_palette(const DicomItem& item, bool is_signed) {
  if (item.find(DCM_RedPaletteColorLookupTableData) == nullptr) {
    item.refuse("a segmented palette, or none");
  }
  std::vector<DicomTable> tables{
      {item, DCM_RedPaletteColorLookupTableDescriptor, DCM_RedPaletteColorLookupTableData, is_signed},
      {item, DCM_GreenPaletteColorLookupTableDescriptor, DCM_GreenPaletteColorLookupTableData, is_signed},
      {item, DCM_BluePaletteColorLookupTableDescriptor, DCM_BluePaletteColorLookupTableData, is_signed}};
  // Makers put 8 bits in either half of an entry, whatever the descriptor says.
  if (std::ranges::any_of(tables,
                          [](const DicomTable& table) { return std::ranges::max(table.entries) > 255; })) {
    for (DicomTable& table : tables) {
      std::ranges::transform(table.entries, table.entries.begin(),
                             [](uint16_t entry) { return entry / 256; });
    }
  }
  return tables;
}

}  // namespace sidelight
