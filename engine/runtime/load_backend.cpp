#include "runtime/load_backend.hpp"

#include <cstdlib>

#include "base/error.hpp"
#include "base/shared_library.hpp"

namespace sidelight {
namespace {

/// By default GCC's OpenMP spins for milliseconds at each barrier. When another process shares the cores,
/// that takes them from the very thread being waited for, and a step gets twenty times slower.
/// The library reads its settings once, when the first backend that uses it is opened.
void shorten_openmp_spinning() {
  if (std::getenv("OMP_WAIT_POLICY") == nullptr) {
    setenv("GOMP_SPINCOUNT", "1000", /*replace=*/0);
  }
}

}  // namespace

std::unique_ptr<Backend> load_backend(const std::string& device, const BackendOptions& options) {
  const std::string name = device == "auto" ? "cpu" : device;
  const fs::path library = library_folder() / "backends" / (name + ".so");
  if (!fs::exists(library)) {
    throw InputError("this build has no {} backend ({} does not exist); choose another --device", name,
                     library.string());
  }
  shorten_openmp_spinning();
  auto* create = reinterpret_cast<BackendEntryPoint*>(load_function(library, "sidelight_backend"));
  return std::unique_ptr<Backend>(create(options));
}

}  // namespace sidelight
