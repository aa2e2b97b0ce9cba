#pragma once

#include "runtime/backend.hpp"

namespace sidelight {

/// Opens the backend of that name; "auto" takes the fastest that is installed.
std::unique_ptr<Backend> load_backend(const std::string& device, const BackendOptions& options);

}  // namespace sidelight
