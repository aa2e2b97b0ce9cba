#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace sidelight {

struct RemoteFile {
  std::string name;
  int64_t bytes = 0;
  std::string sha256;
};

/// Where a stored set is published.
struct CatalogueEntry {
  /// A name from named_sets.hpp, which decides the folder and how its files are checked.
  std::string name;
  std::string base_url;
  /// A file whose name ends in .tar.gz holds the set's folder. Any other goes into that folder as it is.
  std::vector<RemoteFile> files;
};

/// The downloads that a named set needs. Throws InputError if the name is unknown.
std::vector<CatalogueEntry> catalogue_entries(const std::string& name);

/// Puts the entry's folder under `root`, whole or not at all. A folder that is already there is checked and
/// never changed. `mirror`, unless empty, replaces the base URL. `say` receives lines of progress.
/// Throws InputError for a wrong mirror, root or existing folder, and Error if a transfer fails.
void download(const CatalogueEntry& entry, const fs::path& root, const std::string& mirror,
              const std::function<void(const std::string&)>& say);

/// download() for each of catalogue_entries(name).
void download_named_set(const std::string& name, const fs::path& root, const std::string& mirror,
                        const std::function<void(const std::string&)>& say);

}  // namespace sidelight
