#pragma once

#include "base/files.hpp"

namespace sidelight {

/// Where the shipped `backends` and `plugins` folders are, found from the library's own file.
fs::path library_folder();

/// Opens a shared library for the rest of the process and returns the address of one function in it.
/// Throws InputError, naming the file, if it cannot be opened or lacks the function.
void* load_function(const fs::path& library, const char* name);

}  // namespace sidelight
