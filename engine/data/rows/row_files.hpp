#pragma once

#include <list>
#include <mutex>

#include "data/rows/alpha_band.hpp"
#include "data/rows/rows.hpp"
#include "data/sets/channels.hpp"
#include "formats/image_file.hpp"

namespace sidelight {

/// Finds the pixels that each row of a set stands for. Any method may be called from several threads at once.
class RowFiles {
 public:
  explicit RowFiles(std::shared_ptr<const Rows> rows, SampleRules rules = {});

  const Rows& rows() const { return *rows_; }
  const SampleRules& rules() const { return rules_; }
  int64_t size() const { return rows_->table.rows(); }
  /// Empty if there is no such column.
  std::string_view cell(const char* column, int64_t row) const;

  fs::path path(int64_t row) const;
  /// A text that differs between rows of one file.
  std::string part(int64_t row) const;
  /// The row's item and region.
  ImageQuery query(int64_t row) const;
  /// A file that several rows share, such as a slide, stays open for the next of them.
  std::shared_ptr<const ImageFile> open(int64_t row) const;
  /// Those that the set declares, or else the file's own. Empty if there are neither. Refuses a row's file
  /// that has a declared name at another place.
  ChannelNames channel_names(const ImageFile& file, int64_t row) const;

  struct Header {
    fs::path path;
    /// Of the row's region, if it has one.
    ImageShape shape;
    ChannelNames channel_names;
    SampleFacts facts;
    int64_t row = 0;
  };
  /// Of up to `most` rows spread over the set, less those that cannot be opened. Throws if none can.
  std::vector<Header> sample_headers(int64_t most) const;
  /// From up to 16 of the images that have a band marked as alpha.
  const AlphaEvidence& alpha_evidence() const;

 private:
  std::shared_ptr<const ImageFile> open_file(int64_t row, std::optional<bool> alpha_is_band) const;
  std::shared_ptr<const ImageFile> open_by_rules(int64_t row) const;
  int64_t integer(const char* column, int64_t row) const;
  /// Without the set's window.
  std::shared_ptr<const ImageFile> open_as_stored(int64_t row) const;

  std::shared_ptr<const Rows> rows_;
  SampleRules rules_;
  mutable std::once_flag alpha_once_;
  mutable AlphaEvidence alpha_;
  mutable std::mutex recent_lock_;
  /// By path and array, the last used first.
  mutable std::list<std::pair<std::string, std::shared_ptr<const ImageFile>>> recent_;
};

}  // namespace sidelight
