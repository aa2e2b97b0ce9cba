// The numbers that a DICOM file stores for its frames, in any of its compressions.
#pragma once

#include <dcmtk/config/osconfig.h>
#include <dcmtk/dcmdata/dcpixel.h>

#include <mutex>

#include "formats/modules/dicom_file.hpp"
#include "formats/number_type.hpp"

namespace sidelight {

class DicomFrames {
 public:
  /// Throws InputError if the file has not the data that its attributes describe.
  explicit DicomFrames(DicomFile& file);

  /// Pixel by pixel. `lock` guards the file, and may be released early.
  std::vector<float> read(int64_t frame, std::unique_lock<std::mutex>& lock) const;

  int64_t count = 1;
  /// With the narrowest samples that hold the numbers.
  ImageShape shape;
  /// How many of a number's bits are in use.
  int64_t bits = 0;
  bool is_signed = false;
  bool is_real = false;

 private:
  /// How numbers lie in decoded bytes.
  struct Packing {
    int64_t bytes = 1;
    int64_t bits = 8;
    int64_t lowest_bit = 0;
    bool big_endian = false;
  };

  void find_fragments();
  std::string compressed_bytes(int64_t frame) const;
  std::vector<float> unpack(std::string_view bytes, Packing packing) const;
  std::vector<float> read_plain(int64_t frame) const;
  std::vector<float> decompress(int64_t frame) const;
  Packing packing_of_jpeg(std::string_view stream) const;
  std::vector<float> decode_jpeg_2000(std::string_view stream) const;

  DcmDataset& dataset_;
  DicomItem attributes_;
  DcmXfer syntax_;
  DcmElement* pixels_ = nullptr;
  int64_t allocated_bits_ = 0;
  /// Two pixels share their colour, as Y, Y, Cb, Cr.
  bool is_halved_ = false;
  /// The numbers that an uncompressed frame stores.
  int64_t frame_numbers_ = 0;
  std::vector<DcmElement*> fragments_;
  /// The first fragment of each frame, and then their number.
  std::vector<size_t> starts_;
};

}  // namespace sidelight
