#pragma once

#include <sidelight/value.hpp>

#include <memory>
#include <optional>

#include "base/files.hpp"
#include "base/given_images.hpp"

namespace sidelight {

/// One key or table of a manifest, and where it was written.
struct ManifestEntry {
  /// Empty for a table, and for TOML types that no key takes.
  std::optional<sl::Value> value;
  bool is_table = false;
  /// Such as "a string", for errors.
  std::string type_name;
  /// "file:line", or the --set argument.
  std::string origin;
  /// What a relative path in it starts from.
  fs::path folder;
  /// 0 for the file that all others extend, rising to the last --set.
  int layer = 0;
  /// In its file.
  int64_t line = 0;
  /// It comes from a --set.
  bool is_override = false;
  /// The unparsed text of a --set value, which serves wherever a string is wanted.
  std::optional<std::string> typed_text;
  /// For a list, each item as TOML, whatever their types.
  std::vector<std::string> items;
  /// It comes from a file that is extended, or through `like`, so it may be meant for another heir.
  bool is_inherited = false;
};

/// A manifest with the files that it extends and the --set arguments merged in, by dotted key.
struct Manifest {
  std::string name;
  std::map<std::string, ManifestEntry> entries;
  /// By key, what takes the place of the program's and the plugins' defaults.
  std::map<std::string, sl::Value> defaults;
  /// It is one of a sweep's, so any of its keys may be meant for another.
  bool is_swept = false;
  /// It resumes a run that another release began, so what only newer rules refuse is let pass.
  bool resumes_earlier_release = false;
  /// The folder of the run that it continues, scores or applies, if there is one.
  fs::path run_folder;
  /// By the `path` that stands for each.
  std::map<std::string, std::shared_ptr<const GivenImages>> given_images;
};

/// The manifest of one run. Each override is "KEY=VALUE". Throws InputError with the file and line.
Manifest load_manifest(const fs::path& file, const std::vector<std::string>& overrides = {});

/// The same with all its rows, of which none is applied yet.
Manifest load_manifest_with_rows(const fs::path& file);

/// Likewise, for text that is not in a file.
Manifest parse_manifest(std::string_view text, const std::string& name,
                        const std::vector<std::string>& overrides = {});

/// Applies more of them, as later layers.
void apply_overrides(Manifest& manifest, const std::vector<std::string>& overrides);

/// Puts the keys of another manifest on top, as if it extended this one.
void overlay(Manifest& manifest, const Manifest& later);

/// Removes a key, or a table with all that is in it.
void erase_entry(Manifest& manifest, const std::string& key);

/// Dotted keys with their values, in the order in which they should be written.
using KeyValues = std::vector<std::pair<std::string, sl::Value>>;

/// As TOML, in the shortest form that reads back exactly.
std::string format_value(const sl::Value& value);
std::string format_manifest(const KeyValues& values);

/// Whether TOML can hold the text, which must be UTF-8 for that.
bool is_writable_text(const std::string& text);

/// Whether a name may be one part of a dotted key: letters, digits, '_' and '-'.
bool is_plain_name(std::string_view name);

/// "a.b.c" is the name "c" in the table "a.b". The top level's table is "".
std::string table_of(const std::string& key);
std::string name_of(const std::string& key);
std::string key_in(const std::string& table, const std::string& name);

}  // namespace sidelight
