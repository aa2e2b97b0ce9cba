#include "memory.hpp"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <string>

#include "fault.hpp"

namespace sidelight::emulator {
namespace {

constexpr size_t alignment = 256;
constexpr size_t address_space_bytes = size_t{64} << 30;

/// Sizes, by their first address.
using Allocations = std::map<std::byte*, size_t>;

Bytes allocation_at(const Allocations& allocations, const void* address) {
  const Bytes byte = bytes_at(address, 1);
  auto after = allocations.upper_bound(byte.data());
  if (after == allocations.begin()) {
    return {};
  }
  const Bytes allocation{std::prev(after)->first, std::prev(after)->second};
  return overlap(allocation, byte) ? allocation : Bytes{};
}

bool is_inside_one(const Allocations& allocations, Bytes bytes) {
  const Bytes allocation = allocation_at(allocations, bytes.data());
  return !allocation.empty() && bytes.data() + bytes.size() <= allocation.data() + allocation.size();
}

struct Memory {
  std::byte* first = static_cast<std::byte*>(
      mmap(nullptr, address_space_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  /// How much of the address space has ever been used.
  size_t extent = 0;
  size_t used = 0;
  Allocations device;
  Allocations pinned;
};

/// Never destroyed, because a backend may be a static too.
Memory& memory() {
  static Memory& only = *new Memory;
  require(only.first != MAP_FAILED, "cannot reserve addresses for the device's memory");
  return only;
}

/// Allocations start at odd multiples of the alignment, with a gap between them.
size_t with_gap(size_t bytes) {
  return (bytes / (2 * alignment) + 2) * 2 * alignment;
}

}  // namespace

void spoil(Bytes bytes) {
  if (!bytes.empty()) {
    std::memset(bytes.data(), 0xff, bytes.size());
  }
}

size_t total_device_bytes() {
  const char* chosen = std::getenv("EMULATED_GPU_MEMORY");
  return chosen != nullptr ? std::stoull(chosen) : size_t{16} << 30;
}

size_t free_device_bytes() {
  return total_device_bytes() - memory().used;
}

void* allocate_device(size_t bytes) {
  if (bytes > free_device_bytes()) {
    return nullptr;
  }
  Memory& all = memory();
  std::byte* address = all.first + alignment;
  for (const auto& [taken, size] : all.device) {
    if (address + with_gap(bytes) <= taken) {
      break;
    }
    address = taken + with_gap(size);
  }
  all.extent = std::max<size_t>(all.extent, address + with_gap(bytes) - all.first);
  require(all.extent <= address_space_bytes, "the device has run out of addresses");
  all.device[address] = bytes;
  all.used += bytes;

  const DeviceAccess access;
  ASAN_UNPOISON_MEMORY_REGION(address, with_gap(bytes));
  spoil({address, with_gap(bytes)});
  ASAN_POISON_MEMORY_REGION(address + bytes, with_gap(bytes) - bytes);
  return address;
}

void free_device(void* address) {
  const Bytes allocation = device_allocation_at(address);
  require(allocation.data() == address, "cudaFree was given an address that cudaMalloc did not return");
  const DeviceAccess access;
  spoil(allocation);
  ASAN_POISON_MEMORY_REGION(allocation.data(), allocation.size());
  memory().device.erase(allocation.data());
  memory().used -= allocation.size();
}

Bytes device_allocation_at(const void* address) {
  return allocation_at(memory().device, address);
}

void require_on_device(Bytes bytes, const char* what) {
  require(bytes.empty() || is_inside_one(memory().device, bytes),
          "{}, of {} bytes, is not inside one allocation of the device", what, bytes.size());
}

void* allocate_pinned(size_t bytes) {
  auto* address = new (std::align_val_t{alignment}) std::byte[bytes];
  spoil({address, bytes});
  memory().pinned[address] = bytes;
  return address;
}

void free_pinned(void* address) {
  require(memory().pinned.erase(static_cast<std::byte*>(address)) == 1,
          "cudaFreeHost was given an address that is not pinned");
  operator delete[](address, std::align_val_t{alignment});
}

bool is_pinned(Bytes bytes) {
  return is_inside_one(memory().pinned, bytes);
}

bool is_pageable_address(uintptr_t number) {
  // Smaller numbers are sizes, or pairs of them, some of which would be addresses in a sanitizer's tables.
  constexpr uintptr_t lowest_address = uintptr_t{1} << 46;
  const auto page_bytes = static_cast<uintptr_t>(getpagesize());
  // NOLINTBEGIN(performance-no-int-to-ptr): whether it is a pointer is the question.
  const Bytes byte = bytes_at(reinterpret_cast<void*>(number), 1);
  void* page = reinterpret_cast<void*>(number / page_bytes * page_bytes);
  // NOLINTEND(performance-no-int-to-ptr)
  return number >= lowest_address && number < 2 * lowest_address &&
         !overlap({memory().first, address_space_bytes}, byte) && !is_pinned(byte) &&
         msync(page, page_bytes, MS_ASYNC) == 0;
}

DeviceAccess::DeviceAccess() {
  require(mprotect(memory().first, memory().extent, PROT_READ | PROT_WRITE) == 0,
          "this machine cannot hold the device's memory");
}

DeviceAccess::~DeviceAccess() {
  mprotect(memory().first, memory().extent, PROT_NONE);
}

}  // namespace sidelight::emulator
