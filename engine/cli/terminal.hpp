#pragma once

#include "base/context.hpp"

namespace sidelight {

/// Sends results to standard output, and notes and progress to standard error. Progress is a bar on a
/// terminal, and otherwise a line every ten seconds. A failed write is ignored: Ctrl-C also ends a `tee`, and
/// the run must still save.
void print_to_terminal(Context& context);

}  // namespace sidelight
