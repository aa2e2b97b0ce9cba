// The threads of a block, one at a time.
#pragma once

#include <functional>

namespace sidelight::emulator {

/// A seeded coin. A GPU promises no order among threads or blocks, so each loop over them tosses it.
bool should_descend();

template <typename Visitor>
void in_either_order(int count, const Visitor& visit) {
  const bool descends = should_descend();
  for (int index = 0; index < count; ++index) {
    visit(descends ? count - 1 - index : index);
  }
}

/// Runs each thread as a fiber up to its next barrier(), and again until all have returned.
void run_block(int threads, const std::function<void(int)>& body);

}  // namespace sidelight::emulator
