#include "base/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <thread>
#include <utility>

#include "base/context.hpp"
#include "base/error.hpp"
#include "base/file_replacement.hpp"

namespace sidelight {
namespace {

int open_for_writing(const fs::path& file, int flags) {
  const int descriptor = ::open(file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666);
  if (descriptor < 0) {
    fail_to_write(file, errno);
  }
  return descriptor;
}

/// Waits for any other writer, who may have renamed the file by the time that it lets go.
int open_alone_and_empty(const fs::path& file) {
  for (bool has_waited = false;; throw_if_stop_requested()) {
    const int descriptor = open_for_writing(file, 0);
    // Any other failure is of a file system without locks.
    const bool is_taken = ::flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (!is_taken && is_open_as(file, descriptor)) {
      if (::ftruncate(descriptor, 0) == 0) {
        return descriptor;
      }
      const int error = errno;
      ::close(descriptor);
      fail_to_write(file, error);
    }
    ::close(descriptor);
    if (is_taken && !std::exchange(has_waited, true)) {
      remark("Waiting for another process that is writing {}", file.string());
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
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
      descriptor_(mode == Mode::append ? open_for_writing(path_, O_APPEND) : open_alone_and_empty(path_)) {}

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
  std::error_code is_committed;
  fs::remove(partial_, is_committed);
}

void AtomicFile::commit() {
  file_.sync();
  rename_durably(partial_, destination_);
  // That name may be the next writer's already.
  partial_.clear();
}

void write_file_atomically(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace sidelight
