// The device's memory and the host's pinned memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace sidelight::emulator {

using Bytes = std::span<std::byte>;

inline Bytes bytes_at(const void* address, size_t count) {
  return {static_cast<std::byte*>(const_cast<void*>(address)), count};
}
inline bool overlap(Bytes a, Bytes b) {
  return a.data() < b.data() + b.size() && b.data() < a.data() + a.size();
}
inline bool is_aligned(const void* address, size_t alignment) {
  return reinterpret_cast<uintptr_t>(address) % alignment == 0;
}
/// Sets every bit, which is NaN in each float type and -1 as an index.
void spoil(Bytes bytes);

/// EMULATED_GPU_MEMORY, in bytes, or 16 GiB.
size_t total_device_bytes();
size_t free_device_bytes();
/// Spoilt, and aligned to 256 bytes but no more. Null if the device is full.
void* allocate_device(size_t bytes);
void free_device(void* address);
/// Empty if the address is in none.
Bytes device_allocation_at(const void* address);
/// `what` names the bytes in the message.
void require_on_device(Bytes bytes, const char* what);

void* allocate_pinned(size_t bytes);
void free_pinned(void* address);
bool is_pinned(Bytes bytes);

/// Whether the number is an address in this process that a GPU could not follow.
bool is_pageable_address(uintptr_t number);

/// Device memory can be touched only while one of these lives, so a host that follows a device pointer
/// crashes.
class DeviceAccess {
 public:
  DeviceAccess();
  DeviceAccess(const DeviceAccess&) = delete;
  DeviceAccess& operator=(const DeviceAccess&) = delete;
  ~DeviceAccess();
};

}  // namespace sidelight::emulator
