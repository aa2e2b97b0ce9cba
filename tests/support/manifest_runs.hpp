#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "manifest/rows.hpp"

namespace sidelight::testing {

/// What chooses each row that a sweep of the manifest runs, and the last of them shrunk if it can be.
inline std::vector<std::vector<std::string>> overrides_of_each_run(const fs::path& file) {
  const Manifest manifest = load_manifest_with_rows(file);
  const auto chosen = manifest.entries.find("sweep.row");
  std::vector<std::vector<std::string>> runs;
  for (const std::string& row : chosen == manifest.entries.end()
                                    ? row_names(manifest)
                                    : chosen->second.value->as<sl::Texts>().list()) {
    runs.push_back({"row=" + row});
  }
  runs.resize(std::max<size_t>(runs.size(), 1));
  if (manifest.entries.contains("shrunk")) {
    runs.push_back(runs.back());
    runs.back().emplace_back("scale=shrunk");
  }
  return runs;
}

}  // namespace sidelight::testing
