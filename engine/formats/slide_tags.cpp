#include "formats/slide_tags.hpp"

#include <tiffio.h>
#include <pugixml.hpp>

#include <algorithm>
#include <map>

#include "base/encoding.hpp"
#include "base/numbers.hpp"

namespace sidelight {
namespace {

/// What follows `key`, up to the next of the `ends`.
std::string_view text_after(std::string_view text, std::string_view key, std::string_view ends) {
  const size_t at = text.find(key);
  const std::string_view rest = at == std::string_view::npos ? "" : text.substr(at + key.size());
  return trim(rest.substr(0, rest.find_first_of(ends)));
}

/// Scanners write numbers as their computer's language does.
double scanners_number(std::string_view text) {
  std::string plain(text);
  std::ranges::replace(plain, ',', '.');
  return parse_number(plain).value_or(0);
}

/// 0 for any other unit, such as "pixel".
double micrometres_in(std::string_view unit) {
  // With the micro sign and the Greek letter in UTF-8, the first in Latin-1, and as ImageJ escapes it.
  static const std::map<std::string_view, double> units{
      {"\xC2\xB5m", 1}, {"\xCE\xBCm", 1},  {"\xB5m", 1}, {"\\u00B5m", 1}, {"um", 1},   {"micron", 1},
      {"microns", 1},   {"micrometer", 1}, {"nm", 1e-3}, {"mm", 1e3},     {"cm", 1e4}, {"m", 1e6}};
  const auto found = units.find(unit);
  return found == units.end() ? 0 : found->second;
}

PixelSize ome_pixel_size(const std::string& description) {
  pugi::xml_document document;
  if (description.find("PhysicalSizeX") == std::string::npos || !document.load_string(description.c_str())) {
    return {};
  }
  const pugi::xml_node pixels =
      document.find_node([](pugi::xml_node node) { return !node.attribute("SizeX").empty(); });
  const auto along = [&](const std::string& name) {
    return pixels.attribute(name.c_str()).as_double() *
           micrometres_in(pixels.attribute((name + "Unit").c_str()).as_string("um"));
  };
  return {.height = along("PhysicalSizeY"), .width = along("PhysicalSizeX")};
}

bool ends_in_any(std::string_view file, std::initializer_list<std::string_view> extensions) {
  return std::ranges::any_of(extensions, [&](std::string_view extension) {
    return file.size() > extension.size() &&
           std::ranges::equal(file.substr(file.size() - extension.size()), extension,
                              [](char a, char b) { return (a | ' ') == b; });
  });
}

}  // namespace

bool has_slide_extension(std::string_view file) {
  return ends_in_any(file, {".bif", ".mrxs", ".ndpi", ".scn", ".svs", ".svslide", ".vms", ".vmu"});
}

bool needs_openslide(const fs::path& file, std::string_view start) {
  constexpr std::string_view dicom_slide = "1.2.840.10008.5.1.4.1.1.77.1.6";
  // A .mrxs file is only a thumbnail, and a large .ndpi file is not quite TIFF.
  return ends_in_any(file.native(), {".mrxs", ".ndpi", ".svslide", ".vms", ".vmu"}) ||
         (start.size() > 132 && start.substr(128, 4) == "DICM" &&
          start.find(dicom_slide) != std::string_view::npos);
}

bool is_scanners_tiff(const TiffHandle& handle, const std::string& description) {
  const TiffPage page = handle.current_page();
  if (page.samples < 3 || page.bits != 8) {
    return false;
  }
  const auto says = [&](std::string_view words) { return description.find(words) != std::string::npos; };
  return handle.xmp().find("<iScan") != std::string::npos ||
         (page.is_tiled && (description.starts_with("Aperio") || says("leica-microsystems.com/scn") ||
                            says("DPUfsImport") || handle.text(TIFFTAG_SOFTWARE).starts_with("MedScan")));
}

PixelSize if_microscopic(PixelSize size) {
  // 1,200 to the inch is 21 micrometres.
  const auto is_plausible = [](double side) { return side >= 1e-5 && side <= 15; };
  size.height = size.height == 0 ? size.width : size.height;
  return is_plausible(size.height) && is_plausible(size.width) ? size : PixelSize();
}

PixelSize pixel_size_at(double magnification) {
  return magnification > 0 ? if_microscopic({.width = 10 / magnification}) : PixelSize();
}

PixelSize read_pixel_size(const TiffHandle& handle, const std::string& description) {
  const bool is_aperio = description.starts_with("Aperio");
  const PixelSize described =
      if_microscopic(is_aperio ? PixelSize{.width = scanners_number(text_after(description, "|MPP =", "|;"))}
                               : ome_pixel_size(description));
  if (described.width > 0) {
    return described;
  }
  const auto [down, across, unit] = handle.resolution();
  const double micrometres = unit == RESUNIT_CENTIMETER ? 1e4
                             : unit == RESUNIT_INCH
                                 ? 25'400
                                 : micrometres_in(text_after(description, "\nunit=", "\n"));
  const PixelSize tagged =
      across > 0 ? if_microscopic({down > 0 ? micrometres / down : 0, micrometres / across}) : PixelSize();
  return tagged.width == 0 && is_aperio
             ? pixel_size_at(scanners_number(text_after(description, "|AppMag =", "|;")))
             : tagged;
}

}  // namespace sidelight
