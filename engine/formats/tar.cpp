#include "formats/tar.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "base/error.hpp"

namespace sidelight {
namespace {

constexpr size_t block_bytes = 1 << 18;

class TarReader {
 public:
  explicit TarReader(const fs::path& file)
      : name_(file.filename()), archive_(archive_read_new(), archive_read_free) {
    archive_read_support_filter_gzip(archive_.get());
    archive_read_support_format_tar(archive_.get());
    if (archive_read_open_filename(archive_.get(), file.c_str(), block_bytes) != ARCHIVE_OK) {
      fail();
    }
  }

  /// Null after the last entry.
  archive_entry* next() {
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(archive_.get(), &entry);
    if (status == ARCHIVE_EOF) {
      return nullptr;
    }
    if (status < ARCHIVE_WARN) {
      fail();
    }
    return entry;
  }

  void save_entry(const fs::path& destination) {
    OutputFile output(destination, OutputFile::Mode::replace);
    std::vector<char> block(block_bytes);
    while (const la_ssize_t count = archive_read_data(archive_.get(), block.data(), block.size())) {
      if (count < 0) {
        fail();
      }
      output.write({block.data(), static_cast<size_t>(count)});
    }
    output.sync();
  }

 private:
  [[noreturn]] void fail() const {
    const char* reason = archive_error_string(archive_.get());
    throw Error("cannot unpack {}: {}", name_, reason == nullptr ? "it is damaged" : reason);
  }

  std::string name_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

bool stays_inside(const fs::path& path) {
  return !path.empty() && path.is_relative() && std::find(path.begin(), path.end(), "..") == path.end();
}

}  // namespace

void unpack_tar_gz(const fs::path& file, const fs::path& folder) {
  TarReader reader(file);
  while (archive_entry* entry = reader.next()) {
    const char* name = archive_entry_pathname(entry);
    const fs::path inside = name == nullptr ? "" : name;
    if (!stays_inside(inside)) {
      throw Error("cannot unpack {}: its entry '{}' leads outside the folder", file.filename().string(),
                  inside.string());
    }
    if (archive_entry_filetype(entry) == AE_IFDIR) {
      continue;
    }
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) != nullptr) {
      throw Error("cannot unpack {}: its entry '{}' is not a regular file", file.filename().string(),
                  inside.string());
    }
    create_folder((folder / inside).parent_path());
    reader.save_entry(folder / inside);
  }
}

}  // namespace sidelight
