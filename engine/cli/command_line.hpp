#pragma once

#include "base/context.hpp"

namespace sidelight {

/// Parses the arguments and runs the command. Throws InputError if they are wrong.
void run_command_line(int count, char** arguments, Context& context);

}  // namespace sidelight
