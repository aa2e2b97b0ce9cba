// A run's rows.safetensors: what it was trained on, and which rows each random part of a set had. It holds
// only hashes, so it names no patient.
#pragma once

#include "data/rows/rows.hpp"
#include "experiment/held_out_rows.hpp"

namespace sidelight {

struct RowRecord {
  /// A part of a set that was drawn at random or by `limit`.
  struct Draw {
    /// A digest of the keys that drew it.
    std::string keys;
    /// Of its rows' names, sorted.
    std::vector<uint64_t> hashes;
  };

  /// By set.
  std::map<std::string, Marks> trained;
  std::map<std::string, Draw> draws;

  static fs::path file_in(const fs::path& run) { return run / "rows.safetensors"; }
  /// Empty if the run has none. Throws InputError if it is damaged.
  static RowRecord read(const fs::path& run);
  void write(const fs::path& run) const;
};

/// For each row.
std::vector<uint64_t> hash_row_names(const Table& table);

}  // namespace sidelight
