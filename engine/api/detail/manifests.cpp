#include "api/detail/manifests.hpp"

#include "base/error.hpp"
#include "data/rows/given_rows.hpp"
#include "experiment/following_defaults.hpp"
#include "manifest/rows.hpp"

namespace sidelight {

Manifest load_with_rows(const ManifestSource& source) {
  Manifest manifest = source.file.empty() ? parse_manifest(source.text, "the manifest")
                                          : load_manifest_with_rows(source.file);
  for (const auto& [set, images] : source.images) {
    // With a digest in the path, a run refuses to go on with other images.
    const std::string path = std::string(given_images_prefix) + digest_of(*images);
    manifest.given_images[path] = images;
    apply_overrides(manifest, {fmt::format("data.{}.path='{}'", set, path)});
    manifest.entries.at("data." + set + ".path").origin = manifest.name;
  }
  apply_overrides(manifest, source.overrides);
  return manifest;
}

Manifest load(const ManifestSource& source) {
  return with_defaults_following(with_row_applied(load_with_rows(source)));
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
