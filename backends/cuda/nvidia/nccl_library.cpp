#include "cuda/nvidia/nccl_library.hpp"

#include <dlfcn.h>

#include "base/error.hpp"

namespace sidelight::cuda {
namespace {

void* nccl_function(const char* name) {
  // Called from here, it also searches the folders that this module was built to search.
  void* library = dlopen("libnccl.so.2", RTLD_NOW);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr) {
    throw InputError("several GPUs need NCCL, which cannot be loaded ({}); put its folder on LD_LIBRARY_PATH",
                     dlerror());
  }
  return function;
}

}  // namespace

const NcclLibrary& nccl_library() {
#define SIDELIGHT_NCCL_LOOKUP(name) reinterpret_cast<decltype(NcclLibrary::name)>(nccl_function(#name)),
  static const NcclLibrary library{SIDELIGHT_NCCL_FUNCTIONS(SIDELIGHT_NCCL_LOOKUP)};
  return library;
}

}  // namespace sidelight::cuda
