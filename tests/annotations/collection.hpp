// Generated frames, annotations and videos, and the rows that a manifest makes of them.
#pragma once

#include "data/rows/rows.hpp"
#include "support/errors.hpp"
#include "support/scratch.hpp"

namespace sidelight::testing {

using Lines = std::vector<std::string>;

/// A scratch folder with a cache of its own.
class Collection : public ScratchFolder {
 public:
  Collection();

  /// A JPEG file of noise, 100 wide and 80 high unless told.
  void write_frame(const fs::path& inside, int64_t width = 100, int64_t height = 80) const;
  /// 64 wide and 48 high, ten frames a second. Its left half is grey at twice the frame's number, and its
  /// right half pink. `filters` follow those that draw it. Skips the test if there is no ffmpeg.
  fs::path write_video(const fs::path& inside, int seconds, const std::string& filters = "null",
                       const Lines& options = {}) const;

  /// Videos 001-001 (train) and 001-013 (test), of 12 frames each. Odd frames have a box.
  void write_real_colon(const fs::path& root) const;
  /// In each part, sequences of each class, of two frames each.
  void write_polypsset(const fs::path& root, int sequences) const;
  /// Two frames of each polyp, and two negative ones.
  void write_sun(const fs::path& root, int polyps) const;

  /// `keys` are those of [data.SET].
  RowLister lister(const std::string& set, const std::string& keys) const;
  Rows rows(const std::string& set, const std::string& keys) const { return lister(set, keys)(); }

 private:
  ScopedVariable cache_;
};

/// The texts are split at spaces, and each is followed by its words as they are. Skips the test if there is
/// no ffmpeg.
void run_ffmpeg_with(const std::string& text, const Lines& words, const std::string& more_text = "",
                     const Lines& more_words = {});

/// `edges` are "xmin ymin xmax ymax".
std::string voc_object(const std::string& edges, const std::string& name = "polyp",
                       const std::string& more = "");
std::string voc_file(const std::string& content = "", int width = 100, int height = 80);

/// For each row, its cells in those columns, with spaces between.
Lines cells_in(const Rows& rows, const Lines& columns);
/// For each row: path, then any region as "top left height width", then any label.
Lines samples_in(const Rows& rows);
std::string warnings_of(const Rows& rows);

}  // namespace sidelight::testing
