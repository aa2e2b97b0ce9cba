#include "cli/paths.hpp"

#include "experiment/source_settings.hpp"

namespace sidelight {

bool is_manifest_file(const fs::path& path) {
  return path.extension() == ".toml" && !fs::is_directory(path);
}

Manifest manifest_at(const fs::path& path, const std::vector<std::string>& overrides) {
  if (is_manifest_file(path)) {
    return load_manifest(path, overrides);
  }
  if (!is_writable_text(path.string())) {
    throw InputError("{} is a path that a manifest cannot hold; rename it in UTF-8", path.string());
  }
  return parse_manifest("data.main.path = " + format_value(path.string()), "the command line", overrides);
}

DataSource source_at(const fs::path& path) {
  if (fs::is_directory(path) && !is_writable_text(fs::absolute(path).string())) {
    return {.path = path};
  }
  Settings settings(manifest_at(path, {}));
  DataSource source = read_source(settings, "data.main");
  // Now, while the settings that it may blame still exist.
  source.rows();
  return source;
}

}  // namespace sidelight
