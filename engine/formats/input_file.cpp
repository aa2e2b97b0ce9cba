#include "formats/input_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "base/error.hpp"

namespace sidelight {

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
InputFile::InputFile(fs::path path)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) {
    throw InputError("cannot read {}: {}", path_.string(), std::strerror(errno));
  }
  struct stat status{};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor_);
    throw InputError("cannot read {}: it is not a regular file", path_.string());
  }
  size_ = status.st_size;
}

InputFile::InputFile(InputFile&& other) noexcept
    : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)), size_(other.size_) {}

InputFile::~InputFile() {
  if (descriptor_ >= 0) {
    close(descriptor_);
  }
}

size_t InputFile::read_some(uint64_t offset, std::span<uint8_t> bytes) const noexcept {
  const size_t wanted = offset < size_ ? std::min<uint64_t>(bytes.size(), size_ - offset) : 0;
  size_t done = 0;
  while (done < wanted) {
    const ssize_t count = pread(descriptor_, &bytes[done], wanted - done, static_cast<off_t>(offset + done));
    if (count > 0) {
      done += count;
    } else if (count == 0 || errno != EINTR) {
      break;
    }
  }
  return done;
}

std::string InputFile::read(uint64_t offset, size_t count) const {
  if (offset > size_ || count > size_ - offset) {
    throw InputError("{} is cut short; replace or remove it", path_.string());
  }
  std::string bytes(count, '\0');
  if (read_some(offset, {reinterpret_cast<uint8_t*>(bytes.data()), count}) != count) {
    throw InputError("cannot read {}: the disk failed, or the file changed while open", path_.string());
  }
  return bytes;
}

std::string InputFile::signature() const {
  return read(0, std::min<uint64_t>(size_, 256));
}

}  // namespace sidelight
