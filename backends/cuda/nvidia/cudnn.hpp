#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <map>
#include <memory>
#include <set>

#include "graph/types.hpp"

namespace sidelight::cuda {

/// With its axes in cuDNN's order, whatever their order in memory.
struct CudnnTensor {
  Integers sizes;
  Integers strides;

  auto operator<=>(const CudnnTensor&) const = default;
};

/// x and y are [batch, channels, height, width], and the weight [out, in / groups, height, width]. A
/// gradient takes the place of its tensor.
struct Convolution {
  enum class Pass { forward, input_gradient, weight_gradient };

  Pass pass;
  DType dtype;
  CudnnTensor x;
  CudnnTensor weight;
  CudnnTensor y;
  int64_t stride;
  int64_t padding;

  auto operator<=>(const Convolution&) const = default;
};

/// In bf16. Tensors are [batch, heads, tokens, head size], and gradients are laid out like them.
struct Attention {
  bool is_backward;
  CudnnTensor queries;
  /// The values are laid out like these.
  CudnnTensor keys;
  CudnnTensor context;
  /// f32, with a last axis of 1.
  CudnnTensor log_sums;
  float scale;

  auto operator<=>(const Attention&) const = default;
};

enum class Role : int64_t {
  x = 1,
  weight,
  y,
  queries,
  keys,
  values,
  context,
  log_sums,
  query_gradient,
  key_gradient,
  value_gradient,
  context_gradient
};

struct CudnnPlan {
  /// Each address is a multiple of 16.
  std::function<void(const std::map<Role, const void*>& tensors, void* workspace)> run;
  size_t workspace_bytes;
  /// Whether its engine was chosen for using tensor cores.
  bool is_on_tensor_cores;
  /// With its settings, such as "eng4_k2=1".
  std::string engine;
};

/// As CudnnPlan names them.
using Engines = std::set<std::string>;

/// It asks for deterministic plans, and those in f32 never use TF32. Each is built once.
class Cudnn {
 public:
  /// Throws InputError if the library is too old.
  explicit Cudnn(cudaStream_t stream);
  /// Plans for a GPU that is only described, in cuDNN's JSON. They cannot be run.
  Cudnn(const std::string& device_properties, int architecture);

  static std::string version();
  /// Whether this version's fused attention can be trusted.
  static bool has_sound_attention();
  /// Both give the best plan that builds, with any settings of the barred engines left out. They throw Error
  /// with cuDNN's reason if there is none.
  const CudnnPlan& plan(const Convolution& convolution, const Engines& barred = {});
  const CudnnPlan& plan(const Attention& attention, const Engines& barred = {});

 private:
  class Planner;

  std::shared_ptr<Planner> planner_;
  std::map<std::pair<Convolution, Engines>, CudnnPlan> convolutions_;
  std::map<std::pair<Attention, Engines>, CudnnPlan> attentions_;
};

}  // namespace sidelight::cuda
