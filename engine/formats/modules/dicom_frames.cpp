#include "formats/modules/dicom_frames.hpp"

#include <dcmtk/dcmdata/dcpixseq.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "formats/byte_order.hpp"
#include "formats/modules/jpeg_2000_stream.hpp"
#include "formats/sample_bytes.hpp"

namespace sidelight {
namespace {

bool is_jpeg_2000(const DcmXfer& syntax) {
  const std::array all{EXS_JPEG2000LosslessOnly, EXS_JPEG2000, EXS_HighThroughputJPEG2000LosslessOnly,
                       EXS_HighThroughputJPEG2000withRPCLOptionsLosslessOnly, EXS_HighThroughputJPEG2000};
  return std::ranges::count(all, syntax.getXfer()) > 0;
}

bool is_jpeg(const DcmXfer& syntax) {
  return syntax.getJPEGProcess8Bit() != 0 || syntax == EXS_JPEGLSLossless || syntax == EXS_JPEGLSLossy;
}

bool starts_a_frame(DcmElement& fragment) {
  std::string start(4, '\0');
  fragment.getPartialValue(start.data(), 0, start.size());
  return start.starts_with("\xff\xd8\xff") || start == "\xff\x4f\xff\x51" || big_endian_at(start, 0, 4) == 12;
}

/// The number in the lowest `bits`. The others may hold an overlay, or nothing of meaning.
float number_in(int64_t word, int64_t bits, bool is_signed) {
  const int64_t range = int64_t{1} << bits;
  const int64_t number = word & (range - 1);
  return static_cast<float>(is_signed && number >= range / 2 ? number - range : number);
}

}  // namespace

DicomFrames::DicomFrames(DicomFile& file)
    : dataset_(file.dataset()), attributes_(file.attributes()), syntax_(dataset_.getOriginalXfer()) {
  pixels_ = attributes_.find(DCM_PixelData);
  for (const DcmTagKey& tag : {DCM_FloatPixelData, DCM_DoubleFloatPixelData}) {
    if (pixels_ == nullptr) {
      pixels_ = attributes_.find(tag);
      is_real = true;
    }
  }
  attributes_.require(pixels_ != nullptr, "it is cut short, or has no pixels");
  count = std::max<int64_t>(attributes_.count(DCM_NumberOfFrames, 1), 1);
  allocated_bits_ = attributes_.count(DCM_BitsAllocated, 0);
  bits = attributes_.count(DCM_BitsStored, allocated_bits_);
  is_signed = attributes_.count(DCM_PixelRepresentation, 0) == 1;
  shape = {attributes_.count(DCM_Rows, 0), attributes_.count(DCM_Columns, 0),
           attributes_.count(DCM_SamplesPerPixel, 1),
           is_signed || allocated_bits_ > 16 ? DType::f32
           : bits > 8                        ? DType::u16
                                             : DType::u8};
  attributes_.require(
      std::min({shape.height, shape.width, shape.channels, bits}) > 0 && bits <= allocated_bits_,
      "its size or depth is missing or wrong");
  check_claimed_size(attributes_.path(), shape);
  const Integers depths = is_real ? Integers{32, 64} : Integers{1, 8, 16, 32};
  if (std::ranges::count(depths, allocated_bits_) == 0) {
    attributes_.refuse(fmt::format("samples of {} bits", allocated_bits_));
  }
  if (pixels_->getLengthField() == DCM_UndefinedLength) {
    find_fragments();
    return;
  }
  is_halved_ = attributes_.text(DCM_PhotometricInterpretation) == "YBR_FULL_422" && shape.channels == 3 &&
               shape.width % 2 == 0 &&
               std::cmp_less(pixels_->getLengthField() / count, shape.values() * allocated_bits_ / 8);
  frame_numbers_ = shape.height * shape.width * (is_halved_ ? 2 : shape.channels);
  attributes_.require(int64_t{8} * pixels_->getLengthField() / count >= frame_numbers_ * allocated_bits_,
                      "it is cut short: it has fewer pixels than it claims");
}

void DicomFrames::find_fragments() {
  if (!is_jpeg(syntax_) && !is_jpeg_2000(syntax_) && syntax_ != EXS_RLELossless) {
    attributes_.refuse(fmt::format("the compression '{}'", syntax_.getXferName()));
  }
  auto* data = dynamic_cast<DcmPixelData*>(pixels_);
  DcmPixelSequence* sequence = nullptr;
  attributes_.require(
      data != nullptr && data->getEncapsulatedRepresentation(syntax_.getXfer(), nullptr, sequence).good(),
      "it has no fragments");
  // The first item is a table of offsets, which is often empty or wrong.
  DcmObject* item = sequence->nextInContainer(nullptr);
  while (item != nullptr && (item = sequence->nextInContainer(item)) != nullptr) {
    fragments_.push_back(dynamic_cast<DcmElement*>(item));
  }
  for (size_t index = 0; index < fragments_.size(); ++index) {
    if (index == 0 || std::ssize(fragments_) == count || (count > 1 && starts_a_frame(*fragments_[index]))) {
      starts_.push_back(index);
    }
  }
  attributes_.require(std::ssize(starts_) == count, "it is cut short: it has not the frames that it claims");
  starts_.push_back(fragments_.size());
  // The decoders arrange their output as this says.
  dataset_.putAndInsertUint16(DcmTag(DCM_PlanarConfiguration, EVR_US), 0);
}

std::string DicomFrames::compressed_bytes(int64_t frame) const {
  std::string bytes;
  for (size_t index = starts_[frame]; index < starts_[frame + 1]; ++index) {
    const size_t length = fragments_[index]->getLengthField();
    attributes_.require(bytes.size() + length <= 2 * most_image_bytes, "a frame is far too long");
    bytes.resize(bytes.size() + length);
    attributes_.require(
        length == 0 || fragments_[index]->getPartialValue(&bytes[bytes.size() - length], 0, length).good(),
        "it is cut short");
  }
  return bytes;
}

std::vector<float> DicomFrames::unpack(std::string_view bytes, Packing packing) const {
  std::vector<float> numbers(bytes.size() / packing.bytes);
  // Nearly all scans are stored so, and this loop is one that the compiler vectorises.
  if (!is_real && packing.bytes == 2 && !packing.big_endian) {
    const auto* words = reinterpret_cast<const uint8_t*>(bytes.data());
    const int32_t kept = (1 << packing.bits) - 1;
    const int32_t sign = is_signed ? 1 << (packing.bits - 1) : 0;
    for (size_t at = 0; at < numbers.size(); ++at) {
      const int32_t number = (load_sample<uint16_t>(words, at) >> packing.lowest_bit) & kept;
      numbers[at] = static_cast<float>((number ^ sign) - sign);
    }
    return numbers;
  }
  const NumberType real{NumberType::Kind::real, packing.bytes, packing.big_endian};
  const auto word_at = packing.big_endian ? big_endian_at : little_endian_at;
  for (size_t at = 0; at < numbers.size(); ++at) {
    const size_t place = at * packing.bytes;
    numbers[at] = is_real ? measured_float(real.number_at(reinterpret_cast<const uint8_t*>(&bytes[place])),
                                           attributes_.path())
                          : number_in(word_at(bytes, place, packing.bytes) >> packing.lowest_bit,
                                      packing.bits, is_signed);
  }
  return numbers;
}

std::vector<float> DicomFrames::read_plain(int64_t frame) const {
  const int64_t first_bit = frame * frame_numbers_ * allocated_bits_;
  std::string bytes((first_bit % 8 + frame_numbers_ * allocated_bits_ + 7) / 8, '\0');
  // Bytes that a big-endian file has packed in words come out in order when those are turned.
  const bool big_endian = syntax_.isBigEndian() && allocated_bits_ > 8;
  const OFCondition result = pixels_->getPartialValue(bytes.data(), first_bit / 8, bytes.size(), nullptr,
                                                      big_endian ? EBO_BigEndian : EBO_LittleEndian);
  attributes_.require(result.good(), "it is cut short");
  std::vector<float> numbers;
  if (allocated_bits_ == 1) {
    for (int64_t bit = first_bit % 8; std::ssize(numbers) < frame_numbers_; ++bit) {
      numbers.push_back(number_in(little_endian_at(bytes, bit / 8, 1) >> bit % 8, 1, false));
    }
    return numbers;
  }
  const int64_t top = attributes_.count(DCM_HighBit, bits - 1) + 1;
  numbers = unpack(
      bytes, {allocated_bits_ / 8, bits, top > bits && top <= allocated_bits_ ? top - bits : 0, big_endian});
  if (!is_halved_ && (shape.channels == 1 || attributes_.count(DCM_PlanarConfiguration, 0) != 1)) {
    return numbers;
  }
  std::vector<float> by_pixel(shape.values());
  const int64_t pixels = shape.height * shape.width;
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    for (int64_t channel = 0; channel < shape.channels; ++channel) {
      by_pixel[pixel * shape.channels + channel] =
          numbers[is_halved_ ? pixel / 2 * 4 + (channel == 0 ? pixel % 2 : channel + 1)
                             : channel * pixels + pixel];
    }
  }
  return by_pixel;
}

// The decoders trust that the stream is as the attributes say, and its precision often is not.
DicomFrames::Packing DicomFrames::packing_of_jpeg(std::string_view stream) const {
  size_t place = 2;
  for (;;
       place += big_endian_at(stream, place + 1, 1) == 0xff ? 1 : 2 + big_endian_at(stream, place + 2, 2)) {
    attributes_.require(big_endian_at(stream, place, 1) == 0xff, "a frame has no JPEG header");
    const int64_t marker = big_endian_at(stream, place + 1, 1);
    if (marker == 0xf7 || (marker / 16 == 0xc && (marker % 4 != 0 || marker == 0xc0))) {
      break;
    }
  }
  const int64_t precision = big_endian_at(stream, place + 4, 1);
  const ImageShape found{big_endian_at(stream, place + 5, 2), big_endian_at(stream, place + 7, 2),
                         big_endian_at(stream, place + 9, 1), shape.samples};
  attributes_.require(found == shape && precision >= 2 && precision <= 16,
                      "a frame has not the size that it claims");
  attributes_.require(stream.rfind("\xff\xd9") != std::string_view::npos && stream.rfind("\xff\xd9") > place,
                      "a frame is cut short");
  return {.bytes = precision > 8 ? 2 : 1, .bits = is_signed ? std::min(precision, bits) : precision};
}

std::vector<float> DicomFrames::decompress(int64_t frame) const {
  const std::string stream = compressed_bytes(frame);
  Packing packing{allocated_bits_ / 8, bits};
  if (is_jpeg(syntax_)) {
    packing = packing_of_jpeg(stream);
    dataset_.putAndInsertUint16(DcmTag(DCM_BitsAllocated, EVR_US), 8 * packing.bytes);
    dataset_.putAndInsertUint16(DcmTag(DCM_BitsStored, EVR_US),
                                std::max(packing.bits, 8 * packing.bytes - 7));
  } else {
    // A header of 16 numbers counts the segments and says where each starts. A run is of at most 128 bytes.
    const int64_t segments = shape.channels * packing.bytes;
    bool is_sound = segments > 0 && segments < 16 && little_endian_at(stream, 0, 4) == segments &&
                    64 * stream.size() >= shape.values() * packing.bytes;
    for (int64_t segment = 1, start = 63; is_sound && segment <= segments; ++segment) {
      const int64_t before = std::exchange(start, little_endian_at(stream, 4 * segment, 4));
      is_sound = start > before && start < std::ssize(stream);
    }
    attributes_.require(is_sound, "a frame is cut short, or its header is wrong");
  }
  const size_t length = shape.values() * packing.bytes;
  std::string bytes(length + length % 2, '\0');
  auto fragment = static_cast<Uint32>(starts_[frame] + 1);
  OFString colours;
  take_logged_damage();
  const OFCondition result =
      pixels_->getUncompressedFrame(&dataset_, frame, fragment, bytes.data(), bytes.size(), colours);
  const std::string damage = take_logged_damage();
  // Or the whole of a long loop would come to stay in memory.
  for (size_t index = starts_[frame]; index < starts_[frame + 1]; ++index) {
    fragments_[index]->compact();
  }
  attributes_.require(damage.empty(), damage);
  attributes_.require(result.good(), result.text());
  return unpack(std::string_view(bytes).substr(0, length), packing);
}

std::vector<float> DicomFrames::decode_jpeg_2000(std::string_view stream) const {
  const Jpeg2000Stream image(stream, attributes_.path());
  attributes_.require(ImageShape{image.height, image.width, image.channels, shape.samples} == shape,
                      "a frame has not the size that it claims");
  std::vector<float> numbers(shape.values());
  // Where the two disagree, the attributes are right about the sign, and the stream about the bits.
  image.decode(whole_region(shape), shape.channels, false,
               [&](int64_t channel, int64_t y, std::span<const int32_t> values) {
                 for (int64_t x = 0; x < shape.width; ++x) {
                   numbers[(y * shape.width + x) * shape.channels + channel] =
                       number_in(values[x], image.bits, is_signed);
                 }
               });
  return numbers;
}

std::vector<float> DicomFrames::read(int64_t frame, std::unique_lock<std::mutex>& lock) const {
  if (fragments_.empty()) {
    return read_plain(frame);
  }
  if (!is_jpeg_2000(syntax_)) {
    return decompress(frame);
  }
  const std::string stream = compressed_bytes(frame);
  lock.unlock();
  return decode_jpeg_2000(stream);
}

}  // namespace sidelight
