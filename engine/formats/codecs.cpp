#include "formats/codecs.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/codec_table.hpp"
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

/// Null also if the file cannot be read.
const Codec* find_codec_of_file(const fs::path& file) {
  try {
    return find_codec(InputFile(file).signature());
  } catch (const InputError&) {
    return nullptr;
  }
}

/// As the table lists it.
std::string listed_extension(std::string_view file) {
  const size_t dot = file.find_last_of("./");
  return dot == std::string_view::npos || file[dot] == '/' ? "none" : lower_case(file.substr(dot)) + ' ';
}

}  // namespace

const Codec& codec_of(const InputFile& file) {
  using namespace std::string_view_literals;
  const std::string start = file.signature();
  if (!start.empty() && needs_openslide(file.path(), start)) {
    return codec_table::slides;
  }
  if (const Codec* codec = find_codec(start)) {
    return *codec;
  }
  const std::string name = file.path().string();
  if (start.empty()) {
    throw InputError("{} is empty; replace or remove it", name);
  }
  if (start.starts_with("\0\0\0\x0cjP  "sv) || start.starts_with("\xff\x4f\xff\x51")) {
    throw InputError("{} is a JPEG 2000 file, which cannot be read; convert it to PNG or TIFF", name);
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

bool has_image_extension(std::string_view file) {
  const std::string extension = listed_extension(file);
  return std::ranges::any_of(
      codecs, [&](const Codec& codec) { return codec.extensions.find(extension) != std::string_view::npos; });
}

bool has_unread_image_extension(std::string_view file) {
  return codec_table::unread_extensions.find(listed_extension(file)) != std::string_view::npos &&
         !has_image_extension(file);
}

}  // namespace sidelight
