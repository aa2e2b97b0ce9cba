#pragma once

#include "data/sets/unreadable.hpp"
#include "experiment/pixel_settings.hpp"
#include "experiment/row_record.hpp"

namespace sidelight {

/// The manifest's [data.*] tables. A set is opened when it is first needed, and all have the main set's
/// format.
class DataSets {
 public:
  /// `usual_size` is the default of the height and width, in place of the files' own.
  explicit DataSets(Settings& settings, const std::optional<Integers>& usual_size = {});

  ImageShape shape() const { return format_.shape; }
  Framing framing() const { return sources_.at("main").framing; }
  /// Empty if the channels have none.
  const ChannelNames& channel_names() const { return format_.channel_names; }
  /// True if the main set is absent and the manifest gives no size.
  bool is_size_assumed() const { return is_size_assumed_; }
  /// 0 without a side set.
  double side_ratio() const { return side_ratio_; }

  std::vector<std::string> names() const;
  bool has(const std::string& name) const { return sources_.contains(name); }
  const DataSource& source(const std::string& name) const { return sources_.at(name); }

  /// Throws MissingData or InputError, with the set's place in the manifest.
  std::shared_ptr<const ImageSet> open(const std::string& name) const;
  /// The same images from their files, at another height and width.
  std::shared_ptr<const ImageSet> open_at(const std::string& name, ImageShape size) const;
  /// Nothing if the set is absent.
  std::optional<NaturalFormat> look_at_files(const std::string& name) const;
  /// Null if the data are not on this machine.
  std::shared_ptr<const ImageSet> open_if_present(const std::string& name) const;
  /// Decodes the set now if it takes at most `most_bytes`, so that open() gives it from memory. Says whether
  /// it did.
  bool keep_in_memory(const std::string& name, size_t most_bytes, int threads) const;

  /// Whoever reads a set does so through this.
  UnreadableImages& unreadable(const std::string& name) const;
  /// The same for open_at(), with a count of its own.
  UnreadableImages unreadable_at(const std::string& name, ImageShape size) const;
  /// Those of the sets that have been read.
  const std::map<std::string, UnreadableImages>& all_unreadable() const { return unreadable_; }

  /// Of each image, read once. See hash_pixels().
  const std::vector<uint64_t>& pixel_hashes(const std::string& name, int threads) const;

  /// What the manifest's run has recorded. Empty if there is no run yet.
  const RowRecord& record() const { return record_; }
  /// That, with the draws of the sets that are present, and the rows of those sets as trained on.
  RowRecord updated_record(const std::set<std::string>& trained_sets) const;

  /// For a set that need not have the main set's channels, such as one of paired images. Reads its keys.
  PixelFormat read_own_format(const std::string& name, int64_t picture_channels) const;
  /// Refuses channels that cannot be matched with the main set's, and prints what was inferred about the set,
  /// and returns what deserves a warning.
  std::vector<std::string> check(const std::string& name) const;

 private:
  template <typename Action>
  auto blaming(const std::string& name, const Action& action) const;
  bool is_written_out(const std::string& name) const;
  /// A set that is apart need not have the main set's channels.
  std::optional<NaturalFormat> look_at(const std::string& name, bool is_apart) const;
  void read_main_format(const std::optional<Integers>& usual_size);
  ChannelChoice inherited_choice() const;
  bool is_nearly_black(const std::string& name) const;
  void need_one_scale(const std::string& name, const NaturalFormat& files) const;

  Settings& settings_;
  std::map<std::string, DataSource> sources_;
  std::map<std::string, double> unreadable_shares_;
  RowRecord record_;
  std::map<std::string, std::string> draw_keys_;
  PixelFormat format_;
  bool is_size_assumed_ = false;
  double side_ratio_ = 0;
  mutable std::map<std::string, std::shared_ptr<const ImageSet>> opened_;
  mutable std::set<std::string> in_memory_;
  mutable std::map<std::string, std::vector<uint64_t>> pixel_hashes_;
  mutable std::map<std::string, UnreadableImages> unreadable_;
};

/// Reads a key that is one integer or [height, width].
sl::Integers read_size(Settings& settings, const std::string& key, ImageShape fallback, KeyHelp help,
                       const std::string& shared_table = "");

}  // namespace sidelight
