#include "formats/modules/dicom_file.hpp"

#include <dcmtk/dcmdata/dcdicent.h>
#include <dcmtk/dcmdata/dcdict.h>
#include <dcmtk/dcmdata/dcistrmf.h>
#include <dcmtk/dcmdata/dcmetinf.h>
#include <dcmtk/dcmdata/dcrledrg.h>
#include <dcmtk/dcmjpeg/djdecode.h>
#include <dcmtk/dcmjpls/djdecode.h>
#include <dcmtk/oflog/appender.h>
#include <dcmtk/oflog/oflog.h>
#include <dcmtk/oflog/spi/logevent.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.hpp"
#include "base/numbers.hpp"

namespace sidelight {
namespace {

std::string& logged_damage() {
  thread_local std::string message;
  return message;
}

/// Takes the place of the console, where the library would print, patients' attributes and all.
class DamageLog : public dcmtk::log4cplus::Appender {
 public:
  DamageLog() = default;
  DamageLog(const DamageLog&) = delete;
  DamageLog& operator=(const DamageLog&) = delete;
  ~DamageLog() override { destructorImpl(); }
  void close() override {}

 private:
  void append(const dcmtk::log4cplus::spi::InternalLoggingEvent& event) override {
    const std::string_view message = event.getMessage().c_str();
    for (const char* sign : {"remature end", "insufficient data", "bad Huffman", "instead of RST"}) {
      if (message.find(sign) != std::string_view::npos) {
        logged_damage() = message;
      }
    }
  }
};

/// Most files do not state their attributes' types. The library's own dictionary is a file that an installed
/// tree lacks, so every copy uses this one, of the attributes that are read here.
void set_dictionary() {
  const std::vector<std::pair<DcmEVR, std::vector<DcmTagKey>>> types{
      {EVR_CS, {DCM_Modality, DCM_PhotometricInterpretation, DCM_VOILUTFunction}},
      {EVR_DS,
       {DCM_RescaleSlope, DCM_RescaleIntercept, DCM_DoseGridScaling, DCM_WindowCenter, DCM_WindowWidth}},
      {EVR_IS, {DCM_NumberOfFrames}},
      {EVR_LO, {DCM_PatientID}},
      {EVR_OD, {DCM_DoubleFloatPixelData}},
      {EVR_OF, {DCM_FloatPixelData}},
      {EVR_OW,
       {DCM_LUTData, DCM_RedPaletteColorLookupTableData, DCM_GreenPaletteColorLookupTableData,
        DCM_BluePaletteColorLookupTableData}},
      {EVR_px, {DCM_PixelData}},
      {EVR_SQ,
       {DCM_ModalityLUTSequence, DCM_VOILUTSequence, DCM_SharedFunctionalGroupsSequence,
        DCM_PerFrameFunctionalGroupsSequence, DCM_PixelValueTransformationSequence, DCM_FrameVOILUTSequence}},
      {EVR_UI, {DCM_MediaStorageSOPClassUID, DCM_TransferSyntaxUID, DCM_SOPClassUID, DCM_StudyInstanceUID}},
      {EVR_US,
       {DCM_SamplesPerPixel, DCM_PlanarConfiguration, DCM_Rows, DCM_Columns, DCM_BitsAllocated,
        DCM_BitsStored, DCM_HighBit, DCM_PixelRepresentation, DCM_LUTDescriptor,
        DCM_RedPaletteColorLookupTableDescriptor, DCM_GreenPaletteColorLookupTableDescriptor,
        DCM_BluePaletteColorLookupTableDescriptor}}};
  DcmDataDictionary& dictionary = dcmDataDict.wrlock();
  dictionary.reloadDictionaries(OFFalse, OFFalse);
  for (const auto& [type, tags] : types) {
    for (const DcmTagKey& tag : tags) {
      dictionary.addEntry(new DcmDictEntry(tag.getGroup(), tag.getElement(), type, "", 1, DcmVariableVM,
                                           "DICOM", OFFalse, nullptr));
    }
  }
  dcmDataDict.wrunlock();
}

void set_up_library() {
  dcmtk::log4cplus::Logger log = dcmtk::log4cplus::Logger::getRoot();
  log.removeAllAppenders();
  log.addAppender(dcmtk::log4cplus::SharedAppenderPtr(new DamageLog));
  log.setLogLevel(dcmtk::log4cplus::WARN_LOG_LEVEL);
  set_dictionary();
  // Anonymisers and archives write attributes as of unknown type.
  dcmEnableUnknownVRConversion.set(OFTrue);
}

/// The library's list of decoders frees nothing by itself.
struct DicomLibrary {
  DicomLibrary() {
    set_up_library();
    DcmRLEDecoderRegistration::registerCodecs();
    DJDecoderRegistration::registerCodecs(EDC_never);
    DJLSDecoderRegistration::registerCodecs();
  }
  DicomLibrary(const DicomLibrary&) = delete;
  DicomLibrary& operator=(const DicomLibrary&) = delete;
  ~DicomLibrary() {
    DJLSDecoderRegistration::cleanup();
    DJDecoderRegistration::cleanup();
    DcmRLEDecoderRegistration::cleanup();
  }
};

/// The parser follows sequences by recursion, and inflates whatever a deflated file holds. To stop either,
/// this stream fails.
class GuardedStream : public DcmInputFileStream {
 public:
  explicit GuardedStream(const InputFile& file)
      : DcmInputFileStream(file.path().c_str()),
        most_bytes_(static_cast<offile_off_t>(
            std::max(file.size(), std::clamp<uint64_t>(200 * file.size(), 64 << 20, 1 << 30)))) {}

  OFBool good() const override { return excess == nullptr && DcmInputFileStream::good(); }
  OFCondition status() const override {
    return excess == nullptr ? DcmInputFileStream::status() : EC_InvalidStream;
  }
  offile_off_t avail() override { return excess == nullptr ? DcmInputFileStream::avail() : 0; }

  offile_off_t read(void* bytes, offile_off_t count) override {
    constexpr uintptr_t most_stack_bytes = 128 << 10;
    if (reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) + most_stack_bytes < first_frame_) {
      excess = "its sequences are nested too deeply";
    } else if (tell() + count > most_bytes_) {
      excess = "it claims far more data than it can hold";
    }
    return excess == nullptr ? DcmInputFileStream::read(bytes, count) : 0;
  }

  /// Null while all is well.
  const char* excess = nullptr;

 private:
  offile_off_t most_bytes_;
  uintptr_t first_frame_ = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
};

}  // namespace

DicomFile::DicomFile(const InputFile& file) : path_(file.path()) {
  static const DicomLibrary library;
  GuardedStream stream(file);
  content_.transferInit();
  const OFCondition result = content_.read(stream);
  content_.transferEnd();
  attributes().require(stream.excess == nullptr, stream.excess == nullptr ? "" : stream.excess);
  const bool ends_early = result == EC_StreamNotifyClient || result == EC_InvalidStream ||
                          result == EC_EndOfStream || result == EC_SequDelimitationItemMissing;
  attributes().require(result.good(), ends_early ? "it is cut short" : result.text());
}

std::string DicomFile::object_class() {
  const std::string stated = attributes().text(DCM_SOPClassUID);
  return stated.empty() ? DicomItem(content_.getMetaInfo(), path_).text(DCM_MediaStorageSOPClassUID) : stated;
}

std::string take_logged_damage() {
  return std::exchange(logged_damage(), "");
}

DcmElement* DicomItem::find(const DcmTagKey& tag) const {
  DcmElement* element = nullptr;
  const bool is_there = item_ != nullptr && item_->findAndGetElement(tag, element).good();
  return is_there && element->getLengthField() > 0 ? element : nullptr;
}

std::string DicomItem::text(const DcmTagKey& tag) const {
  OFString value;
  if (DcmElement* element = find(tag)) {
    element->getOFString(value, 0);
  }
  return value.c_str();
}

std::optional<double> DicomItem::number(const DcmTagKey& tag) const {
  const std::string written = text(tag);
  if (written.empty()) {
    return std::nullopt;
  }
  const std::optional<double> value =
      parse_number(written, written.find(',') == std::string::npos ? '.' : ',');
  if (!value || !std::isfinite(*value)) {
    require(false, fmt::format("its attribute {} is not a number", tag.toString().c_str()));
  }
  return value;
}

int64_t DicomItem::count(const DcmTagKey& tag, int64_t usual) const {
  return static_cast<int64_t>(std::clamp(number(tag).value_or(static_cast<double>(usual)), 0.0, 0x1p31));
}

std::string DicomItem::bytes(const DcmTagKey& tag) const {
  DcmElement* element = find(tag);
  if (element == nullptr) {
    return "";
  }
  require(element->isLeaf() && element->getLengthField() <= 1 << 20, "a table is far too long");
  std::string content(element->getLengthField(), '\0');
  require(element->getPartialValue(content.data(), 0, content.size(), nullptr, EBO_LittleEndian).good(),
          "it is cut short");
  return content;
}

std::vector<DicomItem> DicomItem::items(const DcmTagKey& sequence) const {
  std::vector<DicomItem> found;
  if (DcmElement* list = find(sequence)) {
    require(list->ident() == EVR_SQ, "a sequence is of another type");
    for (DcmObject* item = list->nextInContainer(nullptr); item != nullptr;
         item = list->nextInContainer(item)) {
      found.emplace_back(dynamic_cast<DcmItem*>(item), *file_);
    }
  }
  return found;
}

DicomItem DicomItem::first(const DcmTagKey& sequence) const {
  const std::vector<DicomItem> all = items(sequence);
  return all.empty() ? DicomItem(nullptr, *file_) : all.front();
}

void DicomItem::require(bool holds, std::string_view problem) const {
  if (!holds) {
    throw InputError("{} is a damaged DICOM file ({}); replace or remove it", file_->string(), problem);
  }
}

void DicomItem::refuse(std::string_view what) const {
  throw InputError("{} is a DICOM file with {}, which cannot be read; convert it, or remove it",
                   file_->string(), what);
}

}  // namespace sidelight
