// Every format that images are read from. A new one needs its function and its row here.
#pragma once

#include <array>
#include <string_view>

#include "formats/array.hpp"
#include "formats/codec_module.hpp"
#include "formats/image_reader.hpp"
#include "formats/input_file.hpp"

namespace sidelight {

struct Codec {
  std::string_view name;
  /// Files that end in one of these are the images of a folder. In lower case, with a space after each.
  std::string_view extensions;
  /// A file of the format starts with one of these, in which ? stands for any byte.
  std::array<std::string_view, 4> signatures;
  /// A format has one of the two.
  std::unique_ptr<ImageReader> (*open_image)(InputFile file, const std::string& axes) = nullptr;
  std::unique_ptr<ArrayArchive> (*open_arrays)(InputFile file) = nullptr;
};

/// Grey or RGB of 8 or 16 bits, without alpha. As a mask, a palette image gives its indices.
std::unique_ptr<ImageReader> open_png(InputFile file, const std::string& axes);
/// 8-bit grey or RGB. A query's least size lets it decode at a half, a quarter or an eighth of the size.
std::unique_ptr<ImageReader> open_jpeg(InputFile file, const std::string& axes);
/// A region is read from only the strips or tiles that hold it. As a mask, the file gives its stored values.
std::unique_ptr<ImageReader> open_tiff(InputFile file, const std::string& axes);
inline std::unique_ptr<ImageReader> open_webp(InputFile file, const std::string& axes) {
  return open_with_module("webp", "WebP", std::move(file), axes);
}
/// Grey or RGB of 8 bits. As a mask, a palette image gives its indices.
std::unique_ptr<ImageReader> open_bmp(InputFile file, const std::string& axes);
inline std::unique_ptr<ImageReader> open_gif(InputFile file, const std::string& axes) {
  return open_with_module("gif", "GIF", std::move(file), axes);
}
inline std::unique_ptr<ImageReader> open_jpeg_2000(InputFile file, const std::string& axes) {
  return open_with_module("jpeg_2000", "JPEG 2000", std::move(file), axes);
}
inline std::unique_ptr<ImageReader> open_dicom(InputFile file, const std::string& axes) {
  return open_with_module("dicom", "DICOM", std::move(file), axes);
}
/// A volume's slices. The file may be compressed with gzip.
std::unique_ptr<ImageReader> open_nifti(InputFile file, const std::string& axes);
inline std::unique_ptr<ImageReader> open_slide(InputFile file, const std::string& axes) {
  return open_with_module("openslide", "whole-slide", std::move(file), axes);
}
/// Its one array has an empty name.
std::unique_ptr<ArrayArchive> open_npy(InputFile file);
/// A deflated array is inflated when it is first read.
std::unique_ptr<ArrayArchive> open_npz(InputFile file);
/// Its arrays are the data sets that hard links lead to. Nothing outside the file is read.
std::unique_ptr<ArrayArchive> open_hdf5(InputFile file);

namespace codec_table {

using namespace std::string_view_literals;

/// Told by needs_openslide(), or else by open_tiff().
inline constexpr Codec slides{
    "whole-slide", ".bif .mrxs .ndpi .scn .svs .svslide .vms .vmu ", {}, open_slide};

inline constexpr std::array codecs{
    Codec{"PNG", ".png ", {"\x89PNG\r\n\x1a\n"}, open_png},
    Codec{"JPEG", ".jfif .jpe .jpeg .jpg ", {"\xff\xd8\xff"}, open_jpeg},
    Codec{"TIFF", ".btf .tif .tiff ", {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}, open_tiff},
    Codec{"WebP", ".webp ", {"RIFF????WEBP"}, open_webp},
    Codec{"BMP", ".bmp ", {"BM?????????????\0\0\0"sv}, open_bmp},
    Codec{"GIF", ".gif ", {"GIF87a", "GIF89a"}, open_gif},
    Codec{"JPEG 2000",
          ".j2c .j2k .jp2 .jpc .jpf .jph .jpx ",
          {"\0\0\0\x0cjP  "sv, "\xff\x4f\xff\x51"},
          open_jpeg_2000},
    // Most DICOM files are known by a later mark. These are the old ones that start with an attribute.
    Codec{
        "DICOM", ".dcm .dicom .ima ", {"\x08\0?\0???\0"sv, "\x02\0\0\0UL"sv, "\x02\0\x01\0OB"sv}, open_dicom},
    Codec{"NIfTI",
          ".nii .nii.gz ",
          {"\x5c\x01\0\0"sv, "\0\0\x01\x5c"sv, "\x1c\x02\0\0"sv, "\0\0\x02\x1c"sv},
          open_nifti},
    slides,
    Codec{".npy", ".npy ", {"\x93NUMPY"}, nullptr, open_npy},
    Codec{".npz", "", {"PK\3\4", "PK\5\6"}, nullptr, open_npz},
    Codec{"HDF5", "", {"\x89HDF\r\n\x1a\n"}, nullptr, open_hdf5},
};

/// Images that no codec reads. A folder that holds one is refused, so that none is left out in silence.
inline constexpr std::string_view unread_extensions =
    ".arw .avif .cr2 .cr3 .czi .dng .exr .hdr .heic .heif .jxl .nd2 .nef "
    ".pbm .pgm .pnm .ppm .psd .qptiff .tga ";

}  // namespace codec_table
}  // namespace sidelight
