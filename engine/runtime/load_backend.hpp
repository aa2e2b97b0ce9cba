#pragma once

#include "runtime/backend.hpp"

namespace sidelight {

/// Opens the backend of that name. Throws InputError, saying what is missing, if it cannot run here.
std::unique_ptr<Backend> load_backend(const std::string& name, const BackendOptions& options);

struct ChosenBackend {
  std::unique_ptr<Backend> backend;
  /// Why "auto" took it. Empty if it was asked for by name.
  std::string reason;
};

/// As load_backend(), but "auto" takes cuda if that can run here, and otherwise cpu.
ChosenBackend choose_backend(const std::string& device, const BackendOptions& options);

}  // namespace sidelight
