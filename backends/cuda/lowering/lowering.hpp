// From an op to the kernels and library calls that run it.
#pragma once

#include <map>

#include "cuda/kernels/feature_maps.hpp"
#include "cuda/kernels/floats.hpp"
#include "cuda/nvidia/blas.hpp"
#include "cuda/nvidia/cudnn.hpp"
#include "cuda/nvidia/nccl.hpp"
#include "cuda/nvidia/stream.hpp"
#include "runtime/backend.hpp"

namespace sidelight::cuda {

/// Outlives every kernel that was prepared for it.
struct Gpu {
  const Ranks& ranks;
  Stream stream;
  Blas blas{stream.handle()};
  Cudnn cudnn{stream.handle()};
  Nccl nccl{ranks, stream.handle()};
  /// By op.
  std::map<std::string, std::set<std::string>> avoided_routes;
  /// The ops of which the user has been told that they run without cuDNN.
  std::set<std::string> ops_without_cudnn;
};

inline bool always(const OpCall& /*call*/) {
  return true;
}

struct Lowering {
  Kernel (*prepare)(Gpu&, const OpCall&);
  /// Null if the op has only f32.
  bool (*takes_bf16)(const OpCall&) = nullptr;
};

using LoweringTable = std::map<std::string, Lowering>;

/// Of all ops. Needs no GPU.
const LoweringTable& lowering_table();

// One for each file.
void add_attention(LoweringTable& table);
void add_augmentation(LoweringTable& table);
void add_convolutions(LoweringTable& table);
void add_elementwise(LoweringTable& table);
void add_indexing(LoweringTable& table);
void add_layout(LoweringTable& table);
void add_matrices(LoweringTable& table);
void add_normalization(LoweringTable& table);
void add_pooling(LoweringTable& table);
void add_reductions(LoweringTable& table);
void add_updates(LoweringTable& table);

/// Lays out the parts of a kernel's workspace.
class Workspace {
 public:
  struct Part {
    size_t offset = 0;

    template <typename T = float>
    T* in(const Arguments& arguments) const {
      return reinterpret_cast<T*>(static_cast<std::byte*>(arguments.workspace) + offset);
    }
  };

  Part add_bytes(size_t bytes) {
    const Part part{bytes_};
    bytes_ += align_bytes(bytes);
    return part;
  }
  Part add_floats(int64_t count) { return add_bytes(count * sizeof(float)); }
  size_t bytes() const { return bytes_; }

 private:
  size_t bytes_ = 0;
};

/// The tensors of one call. One that the call does not have does not exist().
struct Operands {
  const OpCall& call;
  const Arguments& arguments;

  Floats input(size_t index) const {
    return index < call.inputs.size()
               ? Floats{const_cast<void*>(arguments.inputs[index]), call.inputs[index].dtype == DType::bf16}
               : Floats{};
  }
  Floats output(size_t index) const {
    return index < call.outputs.size()
               ? Floats{arguments.outputs[index], call.outputs[index].dtype == DType::bf16}
               : Floats{};
  }
  Floats scratch(Workspace::Part part) const { return {part.in(arguments)}; }
};

inline FeatureMaps as_feature_maps(const TensorType& type) {
  return {type.shape[0], type.shape[1], type.shape[2], type.shape[3]};
}

/// `prepare` is a lambda with the width as its template parameter.
template <typename Prepare>
Kernel at_width_for(int64_t last_axis, const Prepare& prepare) {
  return last_axis % wide == 0 ? prepare.template operator()<wide>() : prepare.template operator()<1>();
}

}  // namespace sidelight::cuda
