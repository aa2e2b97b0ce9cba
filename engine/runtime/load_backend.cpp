#include "runtime/load_backend.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <mutex>
#include <utility>

#include "base/error.hpp"
#include "base/shared_library.hpp"

namespace sidelight {
namespace {

/// By default GCC's OpenMP spins for milliseconds at each barrier. When another process shares the cores,
/// that takes them from the very thread being waited for, and a step gets twenty times slower.
/// OpenMP reads the variable when it is loaded, so others in this process need not see it afterwards.
void load_openmp_with_short_spins(const fs::path& backend) {
  const bool is_unset = std::getenv("OMP_WAIT_POLICY") == nullptr && std::getenv("GOMP_SPINCOUNT") == nullptr;
  if (is_unset) {
    setenv("GOMP_SPINCOUNT", "1000", /*replace=*/0);
    dlopen(backend.c_str(), RTLD_NOW);
    unsetenv("GOMP_SPINCOUNT");
  }
}

/// Asked before the cuda backend is opened, which maps a gigabyte of NVIDIA's libraries.
bool has_nvidia_driver() {
  return dlopen("libcuda.so.1", RTLD_LAZY) != nullptr;
}

/// The two texts are advice, for the ends of errors.
std::unique_ptr<Backend> open_backend(const std::string& name, const BackendOptions& options,
                                      const std::string& if_absent, const std::string& if_unloadable) {
  const fs::path library = library_folder() / "backends" / (name + ".so");
  if (!fs::exists(library)) {
    throw InputError("this build has no {} backend; {}", name, if_absent);
  }
  if (static std::once_flag once; name == "cpu") {
    std::call_once(once, load_openmp_with_short_spins, library);
  }
  void* create = nullptr;
  try {
    create = load_function(library, "sidelight_backend");
  } catch (const InputError& reason) {
    throw InputError("{}; {}", reason.what(), if_unloadable);
  }
  return std::unique_ptr<Backend>(reinterpret_cast<BackendEntryPoint*>(create)(options));
}

}  // namespace

std::unique_ptr<Backend> load_backend(const std::string& name, const BackendOptions& options) {
  if (name == "cuda") {
    return open_backend(name, options, "`SIDELIGHT_CUDA=on ./run build` builds it",
                        "put the folders of cuDNN 9, cuBLAS and NVRTC, for the CUDA that it was built with, "
                        "on LD_LIBRARY_PATH");
  }
  return open_backend(name, options, "choose another --device", "build it again");
}

namespace {

ChosenBackend choose_alone(const BackendOptions& options) {
  if (!has_nvidia_driver()) {
    return {load_backend("cpu", options), "no NVIDIA driver is installed"};
  }
  try {
    return {load_backend("cuda", options), "it has a usable GPU"};
  } catch (const InputError& obstacle) {
    return {load_backend("cpu", options), obstacle.what()};
  }
}

}  // namespace

ChosenBackend choose_backend(const std::string& device, const BackendOptions& options) {
  if (device != "auto") {
    return {load_backend(device, options)};
  }
  const Ranks& ranks = *options.ranks;
  if (ranks.count == 1) {
    return choose_alone(options);
  }
  // Each first tries its own GPU. If any has one, a rank that has none must fail rather than use its CPU.
  Ranks alone;
  alone.local_index = ranks.local_index;
  ChosenBackend own = choose_alone({.threads = options.threads, .ranks = &alone});
  const bool has_gpu = std::exchange(own.backend, nullptr)->is_gpu();
  return {load_backend(ranks.any(has_gpu) ? "cuda" : "cpu", options), own.reason};
}

}  // namespace sidelight
