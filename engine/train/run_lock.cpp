#include "train/run_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "base/context.hpp"
#include "base/error.hpp"
#include "base/file_replacement.hpp"

namespace sidelight {

RunLock::RunLock(const fs::path& folder)
    : created_folder_(fs::exists(folder) ? fs::path() : folder), file_(folder / ".sidelight.lock") {
  create_folder(folder);
  while (!lock_file()) {
    ::close(descriptor_);
  }
}

bool RunLock::lock_file() {
  descriptor_ = ::open(file_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor_ < 0) {
    fail_to_write(file_, errno);
  }
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) == 0) {
    return is_open_as(file_, descriptor_);
  }
  const int error = errno;
  const std::string folder = file_.parent_path().string();
  if (error == EWOULDBLOCK) {
    ::close(descriptor_);
    throw InputError("another process is using {}; wait for it, or choose another folder", folder);
  }
  remark("warning: {} cannot be locked ({}), so nothing keeps a second run out of it", folder,
         std::strerror(error));
  return true;
}

RunLock::~RunLock() {
  ::unlink(file_.c_str());
  ::close(descriptor_);
  if (!created_folder_.empty()) {
    ::rmdir(created_folder_.c_str());
  }
}

}  // namespace sidelight
