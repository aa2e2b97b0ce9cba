#pragma once

#include "train/run_folder.hpp"

namespace sidelight {

/// A run's manifest as it was written out, which needs neither its plugins nor its data.
class RecordedSettings {
 public:
  explicit RecordedSettings(const RunFolder& run) : manifest_(run.read_manifest()) {}

  bool has(const std::string& key) const { return manifest_.entries.contains(key); }
  /// A string as it is, and any other value as TOML. Empty if the key is absent.
  std::string text(const std::string& key) const;
  /// 0 if the key is absent or no number.
  double number(const std::string& key) const;
  /// The names of the keys or of the tables directly in a table.
  std::vector<std::string> keys_in(const std::string& table) const { return names_below(table, false); }
  std::vector<std::string> tables_in(const std::string& table) const { return names_below(table, true); }

  bool trains_on_side() const { return has("method.plugin") && number("data.side.ratio") > 0; }
  bool has_side_lens() const { return has("lens") && text("lens.fit_on") != "main"; }

  /// The keys that only one of the two has, or that have other values.
  std::set<std::string> differences_from(const RecordedSettings& other) const;

 private:
  std::vector<std::string> names_below(const std::string& table, bool of_tables) const;
  /// The same wherever the run's folder lies.
  std::string comparable(const std::string& key) const;

  Manifest manifest_;
};

}  // namespace sidelight
