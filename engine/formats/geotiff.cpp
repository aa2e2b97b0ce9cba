#include "formats/geotiff.hpp"

#include <pugixml.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "formats/bitmap.hpp"

namespace sidelight {
namespace {

std::optional<double> parse_nodata(const std::string& given, const fs::path& file) {
  std::string text = lower_case(given);
  std::erase_if(text, [](char letter) { return letter == ' ' || letter == '+'; });
  // Writers follow their locale, and on Windows spell NaN as "1.#QNAN" or "-1.#IND".
  std::ranges::replace(text, ',', '.');
  if (text.empty() || text == "none") {
    return std::nullopt;
  }
  if (text.find("nan") != std::string::npos || text.ends_with("#ind")) {
    return std::numeric_limits<double>::quiet_NaN();
  }
  if (text.ends_with("#inf")) {
    return text.starts_with('-') ? -HUGE_VAL : HUGE_VAL;
  }
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc::result_out_of_range && text.ends_with("e308")) {
    // The largest double, rounded up.
    return std::copysign(std::numeric_limits<double>::max(), text.starts_with('-') ? -1 : 1);
  }
  if (error != std::errc{} || end != text.data() + text.size()) {
    throw InputError("{} has a nodata value that is no number; correct or remove its tag GDAL_NODATA",
                     file.string());
  }
  return value;
}

/// GDAL escapes a value once more than XML needs.
std::string unescaped(const std::string& text) {
  pugi::xml_document value;
  return text.find('&') != std::string::npos && value.load_string(("<a>" + text + "</a>").c_str())
             ? value.child_value("a")
             : text;
}

std::vector<std::string> parse_band_names(const std::string& metadata) {
  pugi::xml_document document;
  document.load_string(metadata.c_str(), pugi::parse_default | pugi::parse_trim_pcdata);
  std::vector<std::string> names;
  for (const pugi::xml_node item : document.child("GDALMetadata").children("Item")) {
    const int band = item.attribute("sample").as_int(-1);
    if (lower_case(item.attribute("role").value()) == "description" && band >= 0 &&
        band < most_image_channels) {
      names.resize(std::max<size_t>(names.size(), band + 1));
      names[band] = unescaped(item.child_value());
    }
  }
  return names;
}

}  // namespace

GeoTags read_geo_tags(const TiffHandle& handle, const fs::path& file) {
  constexpr uint32_t gdal_metadata = 42112;
  constexpr uint32_t gdal_nodata = 42113;
  // A pixel's size, tie points, a transformation, keys, and a camera's model.
  constexpr std::array<uint32_t, 7> tags{33550, 33922, 34264, 34735, 50844, gdal_metadata, gdal_nodata};
  return {std::ranges::any_of(tags, [&](uint32_t number) { return handle.has_tag(number); }),
          parse_nodata(handle.text(gdal_nodata), file), parse_band_names(handle.text(gdal_metadata))};
}

}  // namespace sidelight
