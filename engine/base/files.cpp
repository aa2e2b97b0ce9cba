#include "base/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "base/error.hpp"

namespace sidelight {
namespace {

fs::path partial_path(const fs::path& destination) {
  return destination.parent_path() / ("." + destination.filename().string() + ".partial");
}

// A rename survives a power cut only once its folder is synced. Not every file system can do that.
void sync_folder_of(const fs::path& file) {
  const int descriptor = ::open(fs::absolute(file).parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor >= 0) {
    ::fsync(descriptor);
    ::close(descriptor);
  }
}

}  // namespace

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
    throw InputError("cannot write {}: {}", path_.string(), std::strerror(errno));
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
      throw Error("cannot write {}: {}", path_.string(), std::strerror(errno));
    }
  }
}

void OutputFile::sync() {
  if (::fsync(descriptor_) != 0) {
    throw Error("cannot write {}: {}", path_.string(), std::strerror(errno));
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
  std::error_code error;
  fs::rename(partial_, destination_, error);
  if (error) {
    throw Error("cannot write {}: {}", destination_.string(), error.message());
  }
  sync_folder_of(destination_);
}

void write_file_atomically(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace sidelight
