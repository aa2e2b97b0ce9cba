// Convolutions and attention go to cuDNN where it can take them, and otherwise to the backend's own kernels.
#pragma once

#include "cuda/lowering/lowering.hpp"

namespace sidelight::cuda {

/// Its kernel's route is the name of the engine. Throws Error if none but the barred ones takes the call.
using CudnnLowering = Kernel (*)(Gpu&, const OpCall&, const Engines& barred);
using OwnLowering = Kernel (*)(Gpu&, const OpCall&);

/// A batch that is too large for cuDNN takes several calls. Warns if no engine is left.
Kernel cudnn_or_own(Gpu& gpu, const OpCall& call, CudnnLowering with_cudnn, OwnLowering own);

Kernel with_route(Kernel kernel, Route::Kind kind, const std::string& name);

}  // namespace sidelight::cuda
