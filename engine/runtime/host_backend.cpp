#include "runtime/host_backend.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/host_memory.hpp"

namespace sidelight {
namespace {

Kernel all_reduce(const Ranks& ranks, const OpCall& call) {
  return {[&ranks, types = call.inputs](const Arguments& arguments) {
    for (size_t index = 0; index < types.size(); ++index) {
      if (arguments.outputs[index] != arguments.inputs[index]) {
        std::memcpy(arguments.outputs[index], arguments.inputs[index], types[index].bytes());
      }
      ranks.sum(arguments.outputs[index], types[index].elements(), types[index].dtype);
    }
  }};
}

}  // namespace

HostBackend::HostBackend(KernelTable kernels, const Ranks& ranks)
    : kernels_(std::move(kernels)), ranks_(ranks) {
  kernels_["all_reduce"] = [&ranks](const OpCall& call) { return all_reduce(ranks, call); };
}

std::string HostBackend::hardware() const {
  std::ifstream processors("/proc/cpuinfo");
  for (std::string line; std::getline(processors, line);) {
    if (const size_t colon = line.find(": "); line.starts_with("model name") && colon != std::string::npos) {
      return line.substr(colon + 2);
    }
  }
  return "an unnamed processor";
}

Kernel HostBackend::prepare(const OpCall& call) {
  const auto found = kernels_.find(call.op);
  if (found == kernels_.end()) {
    throw Error("the {} backend has no kernel for the op '{}'", name(), call.op);
  }
  return found->second(call);
}

size_t HostBackend::memory_bytes() const {
  return process_memory_bytes();
}

DeviceMemory HostBackend::allocate(size_t bytes) {
  // Kernels stride through large tensors, and huge pages spare them most TLB misses.
  constexpr size_t huge_page = size_t{2} << 20;
  const bool is_large = bytes >= 4 * huge_page;
  void* memory = nullptr;
  if (posix_memalign(&memory, is_large ? huge_page : tensor_alignment, std::max<size_t>(bytes, 1)) != 0) {
    throw Error("out of memory: {} could not be allocated; lower train.batch_size", format_bytes(bytes));
  }
  if (is_large) {
    madvise(memory, bytes, MADV_HUGEPAGE);
  }
  return {static_cast<std::byte*>(memory), [](std::byte* allocated) { std::free(allocated); }};
}

void HostBackend::upload(void* device, const void* host, size_t bytes) {
  std::memcpy(device, host, bytes);
}

void HostBackend::download(void* host, const void* device, size_t bytes) {
  std::memcpy(host, device, bytes);
}

std::function<void()> HostBackend::download_later(void* host, const void* device, size_t bytes) {
  download(host, device, bytes);
  return [] {};
}

std::function<void()> HostBackend::record(std::vector<Launch> launches) {
  return [recorded = std::move(launches)] {
    for (const Launch& launch : recorded) {
      launch.kernel->run(launch.arguments);
    }
  };
}

}  // namespace sidelight
