// What a backend implements. Backends are built with the engine, so unlike plugins they use C++ directly.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "graph/types.hpp"
#include "runtime/ranks.hpp"

namespace sidelight {

/// Every tensor and workspace starts at a multiple of this.
constexpr size_t tensor_alignment = 256;

constexpr size_t align_bytes(size_t bytes) {
  return (bytes + tensor_alignment - 1) / tensor_alignment * tensor_alignment;
}

/// Device addresses for one call of a kernel. They stay the same for the life of a plan.
/// An output overlaps an input only where the op's definition allows it to run in place.
struct Arguments {
  std::vector<const void*> inputs;
  std::vector<void*> outputs;
  /// Uninitialised, and reused by other kernels between calls.
  void* workspace = nullptr;
  /// What the kernel's Packing has made of its input. If this is null, the kernel packs the input itself.
  const void* packed = nullptr;

  template <typename T = float>
  const T* input(size_t index) const {
    return static_cast<const T*>(inputs[index]);
  }
  template <typename T = float>
  T* output(size_t index) const {
    return static_cast<T*>(outputs[index]);
  }
};

/// How a kernel computes, where a backend has more than one way.
struct Route {
  enum class Kind {
    /// The only way for this call.
    only,
    /// A library's engine, which Backend::avoid() can replace.
    library,
    /// The backend's own kernel, because the library is switched off or too old.
    chosen,
    /// The backend's own kernel, because the library has failed.
    fallback
  };

  Kind kind = Kind::only;
  /// Such as "cuDNN eng4_k2=1". Empty for an op that no library computes.
  std::string name;
};

/// The first step of a kernel that copies one input into a layout of its own. If that input is a constant, a
/// plan takes this step once and keeps the result.
struct Packing {
  size_t input;
  size_t bytes;
  /// Of the kernel's arguments it uses only that input and the workspace.
  std::function<void(const Arguments&, void* packed)> run;
};

/// An op prepared for fixed shapes. Equal calls share one kernel. Running it allocates no tensor memory.
struct Kernel {
  std::function<void(const Arguments&)> run;
  size_t workspace_bytes = 0;
  Route route;
  std::optional<Packing> packing;
};

struct Launch {
  const Kernel* kernel;
  Arguments arguments;
};

/// What allocate() throws on a GPU. It says nothing against any kernel.
class OutOfDeviceMemory : public Error {
 public:
  using Error::Error;
};

using DeviceMemory = std::unique_ptr<std::byte, void (*)(std::byte*)>;

class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string name() const = 0;
  /// The processor, and the versions of the libraries that compute on it.
  virtual std::string hardware() const = 0;
  /// Whether a plan may use this float type.
  virtual bool computes_in(DType dtype) const = 0;
  /// Whether prepare() takes this call, in which some tensors are bf16. If not, the plan makes them all f32.
  virtual bool takes_bf16(const OpCall& call) const = 0;
  /// Whether its memory is apart from the process's, so that uploads are worth avoiding.
  virtual bool is_gpu() const = 0;
  /// Those that its collective ops reach (runtime/split_rows.hpp).
  virtual const Ranks& ranks() const { return one_rank(); }
  /// The runtime fuses a pattern only if the backend has the fused op.
  virtual bool has_kernel(const std::string& op) const = 0;
  /// Chooses the algorithm from the call alone, never from timings, so that results repeat.
  virtual Kernel prepare(const OpCall& call) = 0;
  /// From now on prepare() takes another route for that op, whatever its shapes.
  virtual void avoid(const std::string& /*op*/, const std::string& /*route*/) {}

  /// The most that all allocations together can take.
  virtual size_t memory_bytes() const = 0;
  virtual DeviceMemory allocate(size_t bytes) = 0;
  /// Copies are ordered with the programs. `host` is free again when either of these two returns.
  virtual void upload(void* device, const void* host, size_t bytes) = 0;
  virtual void download(void* host, const void* device, size_t bytes) = 0;
  /// As download(), for a few bytes, but `host` is filled only once the returned function has been called.
  /// That waits for no program that was started later.
  virtual std::function<void()> download_later(void* host, const void* device, size_t bytes) = 0;
  /// Waits for every program and copy so far.
  virtual void finish() = 0;

  /// A program that runs the launches in order, any number of times. A GPU captures them as one graph, and
  /// its program returns before they are done.
  virtual std::function<void()> record(std::vector<Launch> launches) = 0;
  /// How many kernels and copies such a program starts. It runs none of them.
  virtual size_t count_starts(const std::vector<Launch>& launches) { return launches.size(); }
};

struct BackendOptions {
  int threads = 1;
  /// Outlives the backend.
  const Ranks* ranks = &one_rank();
};

/// The type of `sidelight_backend`, the one function that a backend exports. The caller owns the result.
using BackendEntryPoint = Backend*(const BackendOptions&);

}  // namespace sidelight

#define SIDELIGHT_BACKEND(Type)                                                            \
  extern "C" __attribute__((visibility("default"))) sidelight::Backend* sidelight_backend( \
      const sidelight::BackendOptions& options) {                                          \
    return new Type(options);                                                              \
  }
