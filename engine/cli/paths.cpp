#include "cli/paths.hpp"

#include "base/error.hpp"

namespace sidelight {

bool is_manifest_file(const fs::path& path) {
  return path.extension() == ".toml" && !fs::is_directory(path);
}

std::string path_as_value(const fs::path& path) {
  if (!is_writable_text(path.string())) {
    throw InputError("{} is a path that a manifest cannot hold; rename it in UTF-8", path.string());
  }
  return format_value(path.string());
}

Manifest manifest_at(const fs::path& path, const std::vector<std::string>& overrides) {
  return is_manifest_file(path)
             ? load_manifest(path, overrides)
             : parse_manifest("data.main.path = " + path_as_value(path), "the command line", overrides);
}

}  // namespace sidelight
