// For the mutant whose learning rate is frozen at capture.
#pragma once

#include <memory>

#include "memory.hpp"
#include "stream.hpp"

namespace sidelight::emulator {

/// Acts as if the number had been passed to a kernel by value: a launch sees today's, and a graph for ever
/// sees that of its first run.
inline const float* frozen(const float* number) {
  auto* copy = static_cast<float*>(allocate_device(sizeof(float)));
  current_stream().enqueue([=, is_copied = std::make_shared<bool>(false)] {
    if (!*is_copied) {
      *copy = *number;
      *is_copied = true;
    }
  });
  return copy;
}

}  // namespace sidelight::emulator
