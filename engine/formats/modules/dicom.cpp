// A DICOM file as its frames: rescaled measurements, or pictures.
#include <dcmtk/config/osconfig.h>
#include <dcmtk/dcmdata/dcuid.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/encoding.hpp"
#include "formats/codec_module.hpp"
#include "formats/modules/dicom_frames.hpp"
#include "formats/modules/dicom_tones.hpp"
#include "formats/modules/ycc.hpp"
#include "formats/sample_bytes.hpp"

namespace sidelight {
namespace {

/// A damaged image may lack its pixels too, so only its class can say that a file should have none.
DicomFile& need_image(DicomFile& file) {
  const DicomItem attributes = file.attributes();
  const std::string kind = file.object_class();
  const bool is_standard = dcmFindNameOfUID(kind.c_str()) != nullptr;
  const bool may_lack_pixels = !kind.empty() && !dcmIsImageStorageSOPClassUID(kind.c_str()) &&
                               (is_standard || attributes.text(DCM_SOPClassUID) == kind);
  if (may_lack_pixels && attributes.find(DCM_PixelData) == nullptr &&
      attributes.find(DCM_BitsAllocated) == nullptr) {
    throw NotAnImage("{} is a DICOM file that holds no image ({})", attributes.path().string(),
                     dcmFindNameOfUID(kind.c_str(), "a maker's own kind"));
  }
  return file;
}

/// What anonymisers write for everyone.
bool is_placeholder(const std::string& id) {
  const std::array words{"anon",          "anonymous", "anonymized", "anonymised", "deidentified",
                         "de-identified", "unknown",   "removed",    "none",       "na",
                         "n/a",           "patient",   "patientid",  "id"};
  return id.find_first_not_of("Xx*-_ ") == std::string::npos || std::ranges::count(words, lower_case(id)) > 0;
}

class DicomImage : public ImageReader {
 public:
  explicit DicomImage(const InputFile& file)
      : ImageReader(file.path()), file_(file), attributes_(file_.attributes()), frames_(need_image(file_)) {
    count_ = frames_.count;
    stored_ = frames_.shape;
    const std::string model = attributes_.text(DCM_PhotometricInterpretation);
    if (stored_.channels == 1 && model == "PALETTE COLOR") {
      palette_ = dicom_palette(attributes_, frames_.is_signed);
      stored_ = {stored_.height, stored_.width, 3};
    } else if (stored_.channels == 1 && (model.starts_with("MONOCHROME") || model.empty())) {
      is_inverted_ = model == "MONOCHROME1" && !frames_.is_real;
      read_rescales();
    } else if (stored_.channels == 3 && (model == "RGB" || model == "YBR_RCT" || model == "YBR_ICT" ||
                                         model.starts_with("YBR_FULL"))) {
      // JPEG 2000 undoes its own two transforms.
      is_ycc_ = model.starts_with("YBR_FULL");
    } else {
      attributes_.refuse(fmt::format("{} samples a pixel in the colours '{}'", stored_.channels, model));
    }
    check_claimed_size(path_, stored_);
    facts_.bits = stored_.samples == DType::u16 ? static_cast<int>(frames_.bits) : 0;
    const std::string id = attributes_.text(DCM_PatientID);
    const std::string kind = file_.object_class();
    scan_ = {.patient = is_placeholder(id) ? attributes_.text(DCM_StudyInstanceUID) : id,
             .is_derived = kind == UID_RTDoseStorage || kind == UID_SegmentationStorage ||
                           attributes_.text(DCM_Modality) == "SEG"};
  }

  Scan scan() const override { return scan_; }

  std::optional<Display> display(int64_t item) const override {
    if (rescales_.empty()) {
      return std::nullopt;
    }
    const std::scoped_lock held(lock_);
    const DicomRescale& rescale = rescale_of(item);
    const bool has_negatives = frames_.is_signed || rescale.intercept < 0;
    return Display{dicom_window(stated_for(item, DCM_FrameVOILUTSequence), has_negatives),
                   mirror_of(rescale)};
  }

 private:
  /// An enhanced file states things for each frame or for all of them, and others among their own attributes.
  DicomItem stated_for(int64_t frame, const DcmTagKey& sequence) const {
    const DicomItem shared = attributes_.first(DCM_SharedFunctionalGroupsSequence);
    for (const DicomItem& group : {frame < std::ssize(of_frames_) ? of_frames_[frame] : shared, shared}) {
      if (const DicomItem stated = group.first(sequence); !stated.is_absent()) {
        return stated;
      }
    }
    return attributes_;
  }

  void read_rescales() {
    of_frames_ = attributes_.items(DCM_PerFrameFunctionalGroupsSequence);
    const bool differ = std::ranges::any_of(of_frames_, [](const DicomItem& group) {
      return group.find(DCM_PixelValueTransformationSequence) != nullptr;
    });
    attributes_.require(!differ || std::ssize(of_frames_) >= count_, "it does not describe each frame");
    for (int64_t frame = 0; frame < (differ ? count_ : 1); ++frame) {
      rescales_.emplace_back(stated_for(frame, DCM_PixelValueTransformationSequence), frames_.is_signed);
    }
    // These have units, and one slice of a series may need no rescale where the next does.
    const std::string modality = attributes_.text(DCM_Modality);
    const bool has_units = (modality == "CT" || modality == "PT") && frames_.bits > 8;
    if (has_units || !std::ranges::all_of(rescales_, &DicomRescale::is_identity)) {
      stored_.samples = DType::f32;
    }
  }

  const DicomRescale& rescale_of(int64_t frame) const { return rescales_[rescales_.size() == 1 ? 0 : frame]; }

  /// Inverting swaps the two ends of what the file can store, so it subtracts from their sum.
  std::optional<double> mirror_of(const DicomRescale& rescale) const {
    if (!is_inverted_) {
      return std::nullopt;
    }
    const double lowest = frames_.is_signed ? -(highest_unsigned() + 1) / 2 : 0;
    return rescale(lowest) + rescale(lowest + highest_unsigned());
  }

  double highest_unsigned() const { return std::ldexp(1.0, static_cast<int>(frames_.bits)) - 1; }

  /// The stored numbers of a frame as the values of its pixels.
  std::vector<float> interpret(std::vector<float> numbers, int64_t frame) const {
    if (!palette_.empty()) {
      std::vector<float> colours(3 * numbers.size());
      for (size_t at = 0; at < colours.size(); ++at) {
        colours[at] = static_cast<float>(palette_[at % 3](numbers[at / 3]));
      }
      return colours;
    }
    const auto most = static_cast<float>(highest_unsigned());
    for (size_t at = 0; is_ycc_ && at < numbers.size(); at += 3) {
      std::ranges::copy(rgb_of_ycc(numbers[at], numbers[at + 1], numbers[at + 2], most), &numbers[at]);
    }
    if (!rescales_.empty() && (is_inverted_ || !rescale_of(frame).is_identity())) {
      const DicomRescale& rescale = rescale_of(frame);
      const std::optional<double> mirror = mirror_of(rescale);
      const auto measure = [&](double number) {
        return mirror ? *mirror - rescale(number) : rescale(number);
      };
      // If no whole number of 32 bits overflows, each pixel needs no check of its own.
      constexpr double reach = 0x1p32;
      const bool is_safe =
          !frames_.is_real && !rescale.table &&
          std::abs(measure(reach)) + std::abs(measure(-reach)) < std::numeric_limits<float>::max();
      for (float& number : numbers) {
        number = is_safe ? static_cast<float>(measure(number)) : measured_float(measure(number), path_);
      }
    }
    return numbers;
  }

  Bitmap read_stored(const ImageQuery& query) const override {
    std::vector<float> values;
    {
      std::unique_lock held(lock_);
      values = frames_.read(query.item, held);
    }
    values = interpret(std::move(values), query.item);
    Bitmap image = blank_bitmap(stored_);
    visit_samples(stored_.samples, [&]<typename Sample>(Sample) {
      // A lossy stream may overshoot the bits that the file states.
      using Limits = std::numeric_limits<Sample>;
      uint8_t* const samples = image.pixels.data();
      size_t at = 0;
      for (const float value : values) {
        store_sample(static_cast<Sample>(std::clamp<float>(value, Limits::lowest(), Limits::max())), samples,
                     at++);
      }
    });
    return crop(std::move(image), *query.region);
  }

  DicomFile file_;
  DicomItem attributes_;
  DicomFrames frames_;
  mutable std::mutex lock_;
  Scan scan_;
  bool is_inverted_ = false;
  bool is_ycc_ = false;
  std::vector<DicomItem> of_frames_;
  /// For grey frames: one for each, or one for all.
  std::vector<DicomRescale> rescales_;
  std::vector<DicomTable> palette_;
};

}  // namespace

void sidelight_open_image(InputFile&& file, const std::string& /*axes*/,
                          std::unique_ptr<ImageReader>& opened) {
  opened = std::make_unique<DicomImage>(file);
}

}  // namespace sidelight
