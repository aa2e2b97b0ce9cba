// A libcuda.so.1 that accepts the kernels that cuDNN compiles while it builds a plan, and runs nothing. If a
// newer cuDNN needs more functions, it prints their names.
#pragma GCC visibility push(default)

namespace {

constexpr int success = 0;
/// CUDA_ERROR_STUB_LIBRARY
constexpr int only_a_stub = 34;

template <typename T>
int answer(T* result, T value) {
  *result = value;
  return success;
}

}  // namespace

#define ACCEPT(name) \
  int name() {       \
    return success;  \
  }
#define REFUSE(name)    \
  int name() {          \
    return only_a_stub; \
  }

extern "C" {

int cuLibraryLoadData(const char** library) {
  return answer(library, "a library");
}
int cuLibraryGetKernel(const char** kernel) {
  return answer(kernel, "a kernel");
}
int cuGetErrorString(int /*error*/, const char** text) {
  return answer(text, "mock driver");
}
int cuGetErrorName(int /*error*/, const char** text) {
  return answer(text, "MOCK");
}
int cuDriverGetVersion(int* version) {
  return answer(version, 13000);
}

ACCEPT(cuKernelSetAttribute)
ACCEPT(cuLibraryUnload)

REFUSE(cuCtxGetCurrent)
REFUSE(cuCtxGetLimit)
REFUSE(cuCtxPopCurrent)
REFUSE(cuCtxPushCurrent)
REFUSE(cuDeviceGet)
REFUSE(cuDeviceGetCount)
REFUSE(cuKernelGetAttribute)
REFUSE(cuLaunchCooperativeKernel)
REFUSE(cuLaunchKernel)
REFUSE(cuLaunchKernelEx)
REFUSE(cuLibraryLoadFromFile)
REFUSE(cuLinkAddData)
REFUSE(cuLinkComplete)
REFUSE(cuLinkCreate)
REFUSE(cuLinkDestroy)
REFUSE(cuOccupancyMaxPotentialClusterSize)
REFUSE(cuStreamGetCtx)
}
