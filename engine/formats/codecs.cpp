#include "formats/codecs.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/codec_table.hpp"
#include "formats/gzip_file.hpp"
#include "formats/slide_tags.hpp"

namespace sidelight {
namespace {

using codec_table::codecs;

const Codec* find_codec(std::string_view start) {
  const auto fits = [&](std::string_view signature) {
    return !signature.empty() && std::ranges::equal(signature, start.substr(0, signature.size()),
                                                    [](char a, char b) { return a == b || a == '?'; });
  };
  const auto* found = std::ranges::find_if(
      codecs, [&](const Codec& codec) { return std::ranges::any_of(codec.signatures, fits); });
  return found == codecs.end() ? nullptr : found;
}

constexpr const Codec* dicom_codec = std::ranges::find(codecs, "DICOM", &Codec::name);
constexpr const Codec* nifti_codec = std::ranges::find(codecs, "NIfTI", &Codec::name);

const Codec* find_codec(const InputFile& file) {
  const std::string start = file.signature();
  if (!start.empty() && needs_openslide(file.path(), start)) {
    return &codec_table::slides;
  }
  // What comes before this mark is free, and is often a TIFF header.
  constexpr size_t dicom_mark = 128;
  if (start.size() > dicom_mark && start.compare(dicom_mark, 4, "DICM") == 0) {
    return dicom_codec;
  }
  if (start.starts_with(gzip_signature)) {
    const std::string inside = inflated_start(file, 4);
    // If too little is left to tell, the name has to.
    const bool is_volume =
        inside.size() < 4 ? may_name_a_scan(file.path().native()) : find_codec(inside) == nifti_codec;
    return is_volume ? nifti_codec : nullptr;
  }
  return find_codec(start);
}

/// Null also if the file cannot be read.
const Codec* find_codec_of_file(const fs::path& file) {
  try {
    return find_codec(InputFile(file));
  } catch (const InputError&) {
    return nullptr;
  }
}

/// As the table lists it.
std::string listed_extension(std::string_view file) {
  const std::string_view extension = extension_of(file);
  return extension.empty() ? "none" : lower_case(extension) + ' ';
}

bool lists(const Codec& codec, const std::string& extension) {
  // ".gz " is only the end of ".nii.gz ".
  const size_t place = codec.extensions.find(extension);
  return place != std::string_view::npos && (place == 0 || codec.extensions[place - 1] == ' ');
}

}  // namespace

std::string_view extension_of(std::string_view file) {
  const size_t dot = file.find_last_of("./");
  if (dot == std::string_view::npos || file[dot] == '/') {
    return {};
  }
  constexpr std::string_view twofold = ".nii.gz";
  if (file.size() - dot == 3 && dot >= 4 && lower_case(file.substr(dot - 4)) == twofold) {
    return file.substr(dot - 4);
  }
  const bool is_number = file.find_first_not_of("0123456789", dot + 1) == std::string_view::npos;
  return is_number ? std::string_view() : file.substr(dot);
}

const Codec& codec_of(const InputFile& file) {
  if (const Codec* codec = find_codec(file)) {
    return *codec;
  }
  const std::string name = file.path().string();
  if (file.size() == 0) {
    throw InputError("{} is empty; replace or remove it", name);
  }
  std::vector<std::string> formats;
  for (size_t index = 0; index + 1 < codecs.size(); ++index) {
    formats.emplace_back(codecs[index].name);
  }
  throw InputError("{} is not a {} or {} file; convert it to one of them, or remove it", name, join(formats),
                   codecs.back().name);
}

bool has_image_signature(const fs::path& file) {
  const Codec* codec = find_codec_of_file(file);
  return codec != nullptr && codec->open_image != nullptr;
}

bool has_codec(const fs::path& file) {
  return find_codec_of_file(file) != nullptr;
}

bool has_scan_signature(const fs::path& file) {
  const Codec* codec = find_codec_of_file(file);
  return codec == dicom_codec || codec == nifti_codec;
}

bool may_name_a_scan(std::string_view file) {
  const std::string extension = listed_extension(file);
  return extension == "none" || lists(*dicom_codec, extension) || lists(*nifti_codec, extension);
}

bool has_image_extension(std::string_view file) {
  const std::string extension = listed_extension(file);
  return std::ranges::any_of(codecs, [&](const Codec& codec) { return lists(codec, extension); });
}

bool has_unread_image_extension(std::string_view file) {
  return codec_table::unread_extensions.find(listed_extension(file)) != std::string_view::npos &&
         !has_image_extension(file);
}

}  // namespace sidelight
