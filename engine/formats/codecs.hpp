// Finds a file's format in the table of codecs.
#pragma once

#include <string_view>

#include "base/files.hpp"

namespace sidelight {

struct Codec;
class InputFile;

/// By the file's content. Throws InputError, with the formats that there are, if none fits.
const Codec& codec_of(const InputFile& file);

/// Whether the file starts like a picture, such as a PNG file, and not like a file of arrays.
bool has_image_signature(const fs::path& file);
/// Whether it starts like either.
bool has_codec(const fs::path& file);
/// Whether it starts like a DICOM or NIfTI file.
bool has_scan_signature(const fs::path& file);

/// With its dot. ".nii.gz" is one extension, and a number is none, since DICOM files are named by UIDs.
std::string_view extension_of(std::string_view file);
/// Whether the name has the extension of a DICOM or NIfTI file, or none.
bool may_name_a_scan(std::string_view file);
/// Whether a folder's file of that name is read as an image.
bool has_image_extension(std::string_view file);
/// Whether the name is that of an image in a format that no codec reads.
bool has_unread_image_extension(std::string_view file);

}  // namespace sidelight
