#include "formats/mapped_bytes.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "base/error.hpp"

namespace sidelight {

MappedBytes map_bytes(int descriptor, uint64_t offset, uint64_t count, const std::string& title) {
  const uint64_t lead = offset % sysconf(_SC_PAGESIZE);
  void* start =
      mmap(nullptr, lead + count, PROT_READ, MAP_SHARED, descriptor, static_cast<off_t>(offset - lead));
  if (start == MAP_FAILED) {
    throw InputError("cannot map {} into memory: {}", title, std::strerror(errno));
  }
  return {static_cast<const uint8_t*>(start) + lead, [=](const uint8_t*) { munmap(start, lead + count); }};
}

std::string inflation_folder() {
  const char* chosen = std::getenv("TMPDIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
}

MappedBytes inflate_to_disk(uint64_t count, const std::string& title,
                            const std::function<void(const ByteSink&)>& inflate) {
  const std::string folder = inflation_folder();
  const auto failure = [&] {
    return InputError("cannot inflate {} into {}: {}; set TMPDIR to a folder with room for {} MiB", title,
                      folder, std::strerror(errno), count >> 20);
  };
  std::string name = folder + "/sidelight-XXXXXX";
  const int descriptor = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor < 0) {
    throw failure();
  }
  const std::unique_ptr<const int, void (*)(const int*)> closer(&descriptor,
                                                                [](const int* open) { close(*open); });
  unlink(name.c_str());
  inflate([&](std::string_view piece) {
    while (!piece.empty()) {
      const ssize_t written = write(descriptor, piece.data(), piece.size());
      if (written < 0 && errno != EINTR) {
        throw failure();
      }
      piece.remove_prefix(std::max<ssize_t>(written, 0));
    }
  });
  return map_bytes(descriptor, 0, count, title);
}

const uint8_t* LazyBytes::get() const {
  const std::scoped_lock held(lock_);
  if (!bytes_ && failure_.empty()) {
    try {
      bytes_ = load_();
    } catch (const InputError& error) {
      failure_ = error.what();
    }
  }
  if (!bytes_) {
    throw InputError("{}", failure_);
  }
  return bytes_.get();
}

}  // namespace sidelight
