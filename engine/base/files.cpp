#include "base/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "base/error.hpp"
#include "base/file_replacement.hpp"

namespace sidelight {

std::string read_file(const fs::path& path) {
  std::error_code error;
  const auto size = fs::file_size(path, error);
  if (error) {
    throw InputError("cannot read {}: {}", path.string(), error.message());
  }
  std::string bytes(size, '\0');
  std::ifstream stream(path, std::ios::binary);
  if (!stream.read(bytes.data(), static_cast<std::streamsize>(size))) {
    throw InputError("cannot read {}: {}", path.string(), std::strerror(errno));
  }
  return bytes;
}

fs::path expand_home(std::string path) {
  if (const char* home = std::getenv("HOME"); home != nullptr && path.starts_with("~/")) {
    path.replace(0, 1, home);
  }
  return path;
}

void create_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) {
    throw InputError("cannot create the folder {}: {}; choose another place", folder.string(),
                     error.message());
  }
}

OutputFile::OutputFile(fs::path path, Mode mode)
    : path_(std::move(path)),
      descriptor_(::open(path_.c_str(),
                         O_WRONLY | O_CREAT | O_CLOEXEC | (mode == Mode::append ? O_APPEND : O_TRUNC),
                         0666)) {
  if (descriptor_ < 0) {
    fail_to_write(path_, errno);
  }
}

OutputFile::~OutputFile() {
  ::close(descriptor_);
}

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno != EINTR) {
      fail_to_write(path_, errno);
    }
  }
}

void OutputFile::sync() {
  if (::fsync(descriptor_) != 0) {
    fail_to_write(path_, errno);
  }
}

AtomicFile::AtomicFile(fs::path destination)
    : destination_(std::move(destination)),
      partial_(partial_path(destination_)),
      file_(partial_, OutputFile::Mode::replace) {}

AtomicFile::~AtomicFile() {
  std::error_code already_renamed;
  fs::remove(partial_, already_renamed);
}

void AtomicFile::commit() {
  file_.sync();
  rename_durably(partial_, destination_);
}

void write_file_atomically(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace sidelight
