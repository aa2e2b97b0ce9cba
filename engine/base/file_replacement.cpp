#include "base/file_replacement.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "base/error.hpp"

namespace sidelight {

fs::path partial_path(const fs::path& destination) {
  return destination.parent_path() / ("." + destination.filename().string() + ".partial");
}

bool is_open_as(const fs::path& file, int descriptor) {
  struct stat named{};
  struct stat opened{};
  return ::stat(file.c_str(), &named) == 0 && ::fstat(descriptor, &opened) == 0 &&
         named.st_ino == opened.st_ino;
}

void rename_durably(const fs::path& from, const fs::path& to) {
  if (std::rename(from.c_str(), to.c_str()) != 0) {
    fail_to_write(to, errno);
  }
  // Not every file system can sync a folder.
  const int folder = ::open(fs::absolute(to).parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder >= 0) {
    ::fsync(folder);
    ::close(folder);
  }
}

void link_or_copy(const fs::path& from, const fs::path& to) {
  const fs::path partial = partial_path(to);
  std::error_code error;
  if (fs::equivalent(from, to, error)) {
    return;
  }
  fs::remove(partial, error);
  fs::create_hard_link(from, partial, error);
  if (error) {
    write_file_atomically(to, read_file(from));
  } else {
    rename_durably(partial, to);
  }
}

void fail_to_write(const fs::path& file, int error) {
  const char* reason = std::strerror(error);
  switch (error) {
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
      throw Error("cannot write {}: {}; make room, and run the same command again", file.string(), reason);
    case EACCES:
    case EPERM:
    case EROFS:
      throw InputError("cannot write {}: {}; make its folder writable, or use another", file.string(),
                       reason);
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOENT:
    case ENOTDIR:
      throw InputError("cannot write {}: {}", file.string(), reason);
    default:
      throw Error("cannot write {}: {}", file.string(), reason);
  }
}

}  // namespace sidelight
