// NVIDIA's management library, for two GPUs. The second is another job's, and the first has as many MiB in
// use as the file `used` says.
#include <cstdint>
#include <fstream>

namespace {

constexpr int success = 0;
constexpr int no_permission = 4;

struct Memory {
  uint64_t total;
  uint64_t free;
  uint64_t used;
};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int nvmlInit_v2() {
  return success;
}

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = 2;
  return success;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void** /*device*/) {
  return index == 0 ? success : no_permission;
}

int nvmlDeviceGetMemoryInfo(void* /*device*/, Memory* memory) {
  uint64_t mebibytes = 0;
  std::ifstream("used") >> mebibytes;
  memory->used = mebibytes << 20;
  return success;
}
}
// NOLINTEND(readability-identifier-naming)
