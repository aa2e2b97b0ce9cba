// A library to preload, which numbers and prints each write, sync and rename under $FAULTY_FOLDER. At number
// $FAULTY_CALL it kills the process if $FAULT is "kill"; if that is "full", the disk is full from then on.
#include <dlfcn.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>

namespace {

namespace fs = std::filesystem;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

fs::path path_of(int descriptor) {
  std::error_code closed;
  return fs::read_symlink("/proc/self/fd/" + std::to_string(descriptor), closed);
}

/// Consecutive writes to one file count as one call.
bool is_faulty(const std::string& action, const fs::path& path) {
  if (!path.string().starts_with(variable("FAULTY_FOLDER"))) {
    return false;
  }
  static int count = 0;
  static std::string last;
  if (const std::string call = action + " " + path.filename().string(); call != last) {
    last = call;
    std::fprintf(stderr, "call %d: %s\n", ++count, call.c_str());
  }
  return !variable("FAULT").empty() && count >= std::stoi(variable("FAULTY_CALL"));
}

int fail() {
  if (variable("FAULT") == "kill") {
    std::raise(SIGKILL);
  }
  errno = ENOSPC;
  return -1;
}

template <typename Function>
Function* original(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

// The C library's declarations give the parameters reserved names.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)

extern "C" ssize_t write(int descriptor, const void* bytes, size_t size) {
  const auto real = original<ssize_t(int, const void*, size_t)>("write");
  if (!is_faulty("write", path_of(descriptor))) {
    return real(descriptor, bytes, size);
  }
  real(descriptor, bytes, size / 2);
  return fail();
}

extern "C" int fsync(int descriptor) {
  return is_faulty("sync", path_of(descriptor)) ? fail() : original<int(int)>("fsync")(descriptor);
}

extern "C" int rename(const char* from, const char* to) noexcept {
  return is_faulty("rename to", to) ? fail() : original<int(const char*, const char*)>("rename")(from, to);
}

#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
