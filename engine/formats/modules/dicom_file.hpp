// A DICOM file's attributes, as DCMTK parses them.
#pragma once

#include <dcmtk/config/osconfig.h>
#include <dcmtk/dcmdata/dcdeftag.h>
#include <dcmtk/dcmdata/dcfilefo.h>

#include <optional>
#include <vector>

#include "formats/input_file.hpp"

namespace sidelight {

/// The attributes of a file, or of an item in one of its sequences. An absent item has none.
/// Even reading changes what the library holds, so only one thread may use a file at a time.
class DicomItem {
 public:
  DicomItem(DcmItem* item, const fs::path& file) : item_(item), file_(&file) {}

  /// Null if it is absent or empty.
  DcmElement* find(const DcmTagKey& tag) const;
  std::string text(const DcmTagKey& tag) const;
  /// The first of the attribute's numbers. Throws InputError if that is something else.
  std::optional<double> number(const DcmTagKey& tag) const;
  /// A count, or `usual` if there is none.
  int64_t count(const DcmTagKey& tag, int64_t usual) const;
  /// The attribute's bytes, little-endian.
  std::string bytes(const DcmTagKey& tag) const;
  std::vector<DicomItem> items(const DcmTagKey& sequence) const;
  DicomItem first(const DcmTagKey& sequence) const;
  bool is_absent() const { return item_ == nullptr; }

  const fs::path& path() const { return *file_; }
  /// Throws InputError, which calls the file damaged, unless that holds.
  void require(bool holds, std::string_view problem) const;
  /// Throws InputError for a sound file that has `what`.
  [[noreturn]] void refuse(std::string_view what) const;

 private:
  DcmItem* item_;
  const fs::path* file_;
};

class DicomFile {
 public:
  /// Long values stay on the disk until they are needed. Throws InputError.
  explicit DicomFile(const InputFile& file);

  DicomItem attributes() { return {content_.getDataset(), path_}; }
  DcmDataset& dataset() { return *content_.getDataset(); }
  /// The UID of its kind of object.
  std::string object_class();

 private:
  fs::path path_;
  DcmFileFormat content_;
};

/// The library only logs that a decoder ran out of data. This gives what it has so logged on this thread
/// since the last call.
std::string take_logged_damage();

}  // namespace sidelight
