#include "data/catalogue/download.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"
#include "data/catalogue/named_sets.hpp"
#include "fetch/http.hpp"
#include "fetch/sha256.hpp"
#include "formats/tar.hpp"

namespace sidelight {
namespace {

using Say = std::function<void(const std::string&)>;

constexpr int64_t bytes_between_reports = int64_t{20} << 20;

/// A hidden folder beside the destination, so that one rename moves a finished set into place.
class Staging {
 public:
  explicit Staging(const fs::path& parent) {
    create_folder(parent);
    remove_abandoned(parent);
    std::string pattern = parent / fmt::format("{}XXXXXX", prefix);
    if (mkdtemp(pattern.data()) == nullptr) {
      throw InputError("cannot write in {}: {}; set SIDELIGHT_DATA to a folder that you can write to",
                       parent.string(), std::strerror(errno));
    }
    path_ = pattern;
  }
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }

 private:
  static constexpr std::string_view prefix = ".sidelight-download-";

  // A killed download leaves its folder behind. A recent one may belong to a download that is running.
  static void remove_abandoned(const fs::path& parent) {
    const auto yesterday = fs::file_time_type::clock::now() - std::chrono::hours(24);
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(parent, ignored)) {
      if (entry.path().filename().string().starts_with(prefix) &&
          entry.last_write_time(ignored) < yesterday) {
        fs::remove_all(entry.path(), ignored);
      }
    }
  }

  fs::path path_;
};

std::string base_url(const CatalogueEntry& entry, const std::string& mirror) {
  const std::string& url = mirror.empty() ? entry.base_url : mirror;
  if (!url.starts_with("http://") && !url.starts_with("https://")) {
    throw InputError("the mirror '{}' must start with http:// or https://", url);
  }
  return url.ends_with('/') ? url : url + '/';
}

/// Whether the set is there already. Throws InputError if something else is in its place.
bool is_present(const std::string& name, const fs::path& folder) {
  std::error_code error;
  if (!fs::exists(folder, error) || (fs::is_directory(folder, error) && fs::is_empty(folder, error))) {
    return false;
  }
  try {
    check_named_set_files(name, folder);
  } catch (const InputError& problem) {
    throw InputError("{} is already there, but {}; restore the file, or remove {} and run this command again",
                     name, problem.what(), folder.string());
  }
  return true;
}

void fetch(const RemoteFile& file, const std::string& url, const fs::path& destination, const Say& say) {
  say(fmt::format("downloading {} ({})", url, format_bytes(file.bytes)));
  OutputFile output(destination, OutputFile::Mode::replace);
  Sha256 checksum;
  int64_t received = 0;
  http_get(url, file.bytes, [&](std::string_view piece) {
    output.write(piece);
    checksum.add(piece);
    const int64_t reports_made = received / bytes_between_reports;
    received += std::ssize(piece);
    if (received / bytes_between_reports > reports_made) {
      say(fmt::format("  {}%", 100 * received / file.bytes));
    }
  });
  if (const std::string found = checksum.finish(); found != file.sha256) {
    throw Error(
        "{} is not the published file: its SHA-256 checksum is {} instead of {}; try again, or "
        "choose another source with --mirror",
        url, found, file.sha256);
  }
  output.sync();
}

}  // namespace

void download(const CatalogueEntry& entry, const fs::path& root, const std::string& mirror, const Say& say) {
  const std::string base = base_url(entry, mirror);
  const std::string folder_name = named_set_folder(entry.name);
  const fs::path folder = root / folder_name;
  if (is_present(entry.name, folder)) {
    say(fmt::format("{} is already in {}", entry.name, folder.string()));
    return;
  }

  // The folder may be a link to an empty one on a larger disk.
  std::error_code error;
  const fs::path destination = fs::exists(folder, error) ? fs::canonical(folder) : fs::absolute(folder);
  const Staging staging(destination.parent_path());
  const fs::path staged = staging.path() / folder_name;
  create_folder(staged);
  for (const RemoteFile& file : entry.files) {
    if (file.name.ends_with(".tar.gz")) {
      fetch(file, base + file.name, staging.path() / file.name, say);
      unpack_tar_gz(staging.path() / file.name, staging.path());
    } else {
      fetch(file, base + file.name, staged / file.name, say);
    }
  }
  try {
    check_named_set_files(entry.name, staged);
  } catch (const InputError& problem) {
    throw Error("the download of {} is unusable: {}", entry.name, problem.what());
  }

  // Renaming never replaces a folder that has content, such as that of a download that finished first.
  fs::rename(staged, destination, error);
  if (error && !is_present(entry.name, folder)) {
    throw InputError("cannot create {}: {}; move what is there out of the way", folder.string(),
                     error.message());
  }
  say(fmt::format("{} is ready in {}", entry.name, folder.string()));
}

void download_named_set(const std::string& name, const fs::path& root, const std::string& mirror,
                        const Say& say) {
  for (const CatalogueEntry& entry : catalogue_entries(name)) {
    download(entry, root, mirror, say);
  }
}

}  // namespace sidelight
