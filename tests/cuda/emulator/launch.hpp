// What backends/cuda/kernels/launch.cu does, on the host.
#pragma once

#include <array>
#include <cstring>
#include <limits>
#include <memory>

#include "cuda/kernels/launch.hpp"
#include "fault.hpp"
#include "memory.hpp"
#include "stream.hpp"
#include "threads.hpp"

namespace sidelight::emulator {

/// The host would follow a pointer into its own memory without complaint, so look for one among the
/// arguments.
template <typename Body>
void require_no_host_pointer([[maybe_unused]] Body body) {
#if __has_builtin(__builtin_clear_padding)
  __builtin_clear_padding(&body);
  std::array<uintptr_t, sizeof(Body) / sizeof(uintptr_t) + 1> words{};
  std::memcpy(words.data(), &body, sizeof(Body));
  for (const uintptr_t word : words) {
    require(!is_pageable_address(word), "a kernel was given a pointer into the host's memory");
  }
#endif
}

/// Calls `run` with each block's column and row.
void for_each_block(cuda::Grid grid, const std::function<void(int, int)>& run);

template <typename Body>
void run_grid(const Body& body, cuda::Grid grid) {
  constexpr int threads = cuda::block_threads<Body>();
  static_assert(threads >= 1 && threads <= 1024);
  const auto columns = static_cast<int>(grid.columns);
  if constexpr (cuda::SharesMemory<Body>) {
    using Shared = typename Body::Shared;
    static_assert(sizeof(Shared) <= size_t{48} * 1024 && std::is_trivially_default_constructible_v<Shared>);
    const auto shared = std::make_unique<Shared>();
    for_each_block(grid, [&](int column, int row) {
      spoil(bytes_at(shared.get(), sizeof(Shared)));
      run_block(threads, [&](int index) { body({index, column, row, columns}, *shared); });
    });
  } else {
    for_each_block(grid, [&](int column, int row) {
      in_either_order(threads, [&](int index) { body({index, column, row, columns}); });
    });
  }
}

void launch_grid(cuda::Grid grid, cudaStream_t stream, Task task);

}  // namespace sidelight::emulator

template <typename Body>
cudaError_t sidelight::cuda::launch(const Body& body, Grid grid, cudaStream_t stream) {
  static_assert(std::is_trivially_copyable_v<Body>);
  emulator::require_no_host_pointer(body);
  emulator::launch_grid(grid, stream, [body, grid] { emulator::run_grid(body, grid); });
  return cudaSuccess;
}
