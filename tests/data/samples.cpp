#include "samples.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>

#include <cstdio>
#include <cstdlib>

// This needs <cstdio> first.
#include <jpeglib.h>

namespace sidelight::testing {
namespace {

Bytef* zlib_bytes(std::string& bytes) {
  return reinterpret_cast<Bytef*>(bytes.data());
}

std::string deflated(std::string bytes, int window_bits) {
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, window_bits, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = zlib_bytes(bytes);
  stream.avail_in = bytes.size();
  stream.next_out = zlib_bytes(packed);
  stream.avail_out = packed.size();
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

}  // namespace

std::string bytes_of(const Values& values) {
  return {values.begin(), values.end()};
}

std::string big_endian(uint32_t number) {
  return {static_cast<char>(number >> 24), static_cast<char>(number >> 16), static_cast<char>(number >> 8),
          static_cast<char>(number)};
}

std::string gzipped(const std::string& bytes) {
  constexpr int with_gzip_header = 16;
  return deflated(bytes, MAX_WBITS + with_gzip_header);
}

std::string png_chunk(const std::string& type, const std::string& content) {
  std::string checked = type + content;
  return big_endian(content.size()) + checked + big_endian(crc32(0, zlib_bytes(checked), checked.size()));
}

std::string png_file(const PngSample& sample) {
  const std::string header =
      big_endian(sample.width) + big_endian(sample.height) +
      bytes_of({sample.depth, static_cast<int>(sample.colour), 0, 0, sample.interlaced ? 1 : 0});
  std::string unfiltered_rows;
  for (const Values& row : sample.rows) {
    unfiltered_rows += '\0' + bytes_of(row);
  }
  return "\x89PNG\r\n\x1a\n" + png_chunk("IHDR", header) + sample.chunks +
         png_chunk("IDAT", deflated(unfiltered_rows, MAX_WBITS)) + png_chunk("IEND", "");
}

std::string plain_png(int value, uint32_t height, uint32_t width) {
  return png_file({.width = width, .height = height, .rows = std::vector(height, Values(width, value))});
}

std::string jpeg_file(ImageShape shape, const Values& pixels, bool progressive) {
  jpeg_compress_struct jpeg{};
  jpeg_error_mgr errors{};
  jpeg.err = jpeg_std_error(&errors);
  jpeg_create_compress(&jpeg);
  unsigned char* buffer = nullptr;
  unsigned long length = 0;
  jpeg_mem_dest(&jpeg, &buffer, &length);
  jpeg.image_height = shape.height;
  jpeg.image_width = shape.width;
  jpeg.input_components = static_cast<int>(shape.channels);
  jpeg.in_color_space = shape.channels == 1 ? JCS_GRAYSCALE : shape.channels == 3 ? JCS_RGB : JCS_CMYK;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, 100, TRUE);
  jpeg.comp_info[0].h_samp_factor = 1;
  jpeg.comp_info[0].v_samp_factor = 1;
  if (progressive) {
    jpeg_simple_progression(&jpeg);
  }

  jpeg_start_compress(&jpeg, TRUE);
  std::vector<JSAMPLE> samples(pixels.begin(), pixels.end());
  for (int64_t y = 0; y < shape.height; ++y) {
    JSAMPROW row = &samples[y * shape.width * shape.channels];
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  std::string bytes(buffer, buffer + length);
  std::free(buffer);
  return bytes;
}

std::string jpeg_with_exif(const std::string& jpeg, const std::string& exif) {
  const std::string content = "Exif" + bytes_of({0, 0}) + exif;
  return jpeg.substr(0, 2) + "\xff\xe1" + big_endian(content.size() + 2).substr(2) + content + jpeg.substr(2);
}

std::string exif_block(int orientation, bool big_endian_order) {
  // The byte order, 42, the directory's offset and length, its one entry, and no next directory.
  if (big_endian_order) {
    return bytes_of(
        {'M', 'M', 0, 42, 0, 0, 0, 8, 0, 1, 1, 0x12, 0, 3, 0, 0, 0, 1, 0, orientation, 0, 0, 0, 0, 0, 0});
  }
  return bytes_of(
      {'I', 'I', 42, 0, 8, 0, 0, 0, 1, 0, 0x12, 1, 3, 0, 1, 0, 0, 0, orientation, 0, 0, 0, 0, 0, 0, 0});
}

int cifar_value(int label, int y, int x, int channel) {
  return (label + 2 * y + x + 40 * channel) % 200;
}

std::string cifar_file(const Values& labels, bool coarse_labels) {
  std::string bytes;
  for (const int label : labels) {
    bytes += coarse_labels ? bytes_of({label / 5, label}) : bytes_of({label});
    for (int place = 0; place < 3 * 32 * 32; ++place) {
      bytes += static_cast<char>(cifar_value(label, place / 32 % 32, place % 32, place / 1024));
    }
  }
  return bytes;
}

std::string mnist_labels(const Values& labels) {
  return big_endian(2049) + big_endian(labels.size()) + bytes_of(labels);
}

std::string mnist_images(const Values& fills) {
  std::string bytes = big_endian(2051) + big_endian(fills.size()) + big_endian(28) + big_endian(28);
  for (const int fill : fills) {
    bytes.append(size_t{28} * 28, static_cast<char>(fill));
  }
  return bytes;
}

std::string tar_gz_file(const std::vector<TarEntry>& entries) {
  std::string tar(1 << 20, '\0');
  size_t length = 0;
  archive* writer = archive_write_new();
  archive_write_set_format_ustar(writer);
  archive_write_open_memory(writer, tar.data(), tar.size(), &length);
  for (const auto& [path, content, kind] : entries) {
    archive_entry* header = archive_entry_new();
    archive_entry_set_pathname(header, path.c_str());
    archive_entry_set_filetype(header, kind == TarEntry::Kind::folder ? AE_IFDIR : AE_IFREG);
    archive_entry_set_size(header, kind == TarEntry::Kind::file ? std::ssize(content) : 0);
    if (kind == TarEntry::Kind::symbolic_link) {
      archive_entry_set_filetype(header, AE_IFLNK);
      archive_entry_set_symlink(header, content.c_str());
    } else if (kind == TarEntry::Kind::hard_link) {
      archive_entry_set_hardlink(header, content.c_str());
    }
    archive_write_header(writer, header);
    archive_write_data(writer, content.data(), archive_entry_size(header));
    archive_entry_free(header);
  }
  archive_write_free(writer);
  return gzipped(tar.substr(0, length));
}

Values pixels_of(const ImageSet& set, int64_t index) {
  std::vector<uint8_t> pixels(set.shape().bytes());
  set.read(index, pixels);
  return {pixels.begin(), pixels.end()};
}

Values labels_of(const ImageSet& set) {
  Values labels(set.size());
  for (int64_t index = 0; index < set.size(); ++index) {
    labels[index] = static_cast<int>(set.label(index));
  }
  return labels;
}

std::vector<std::string> names_of(const ImageSet& set) {
  std::vector<std::string> names(set.size());
  for (int64_t index = 0; index < set.size(); ++index) {
    names[index] = set.name(index);
  }
  return names;
}

}  // namespace sidelight::testing
