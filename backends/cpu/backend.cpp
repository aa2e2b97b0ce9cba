#include <omp.h>

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

#include "cpu/augment/augment.hpp"
#include "cpu/conv/conv.hpp"
#include "cpu/kernels.hpp"

namespace sidelight::cpu {
namespace {

KernelTable all_kernels() {
  KernelTable kernels;
  add_attention_kernels(kernels);
  add_augment_kernel(kernels);
  add_conv_kernels(kernels);
  add_elementwise_kernels(kernels);
  add_gelu_kernels(kernels);
  add_index_kernels(kernels);
  add_layer_norm_kernels(kernels);
  add_layout_kernels(kernels);
  add_matrix_kernels(kernels);
  add_normalization_kernels(kernels);
  add_pooling_kernels(kernels);
  add_reduction_kernels(kernels);
  add_softmax_kernels(kernels);
  add_update_kernels(kernels);
  return kernels;
}

/// Optimiser buffers of dead units decay into denormals, on which many processors are far slower.
class FlushDenormals {
 public:
  FlushDenormals() { set_on_all_threads(true); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals() { set_on_all_threads(false); }

 private:
  static void set_on_all_threads([[maybe_unused]] bool flush) {
#ifdef __SSE2__
#pragma omp parallel
    _MM_SET_FLUSH_ZERO_MODE(flush ? _MM_FLUSH_ZERO_ON : _MM_FLUSH_ZERO_OFF);
#endif
  }
};

class CpuBackend : public HostBackend {
 public:
  explicit CpuBackend(const BackendOptions& options) : HostBackend(all_kernels()), threads_(options.threads) {
    omp_set_dynamic(0);
  }

  std::string name() const override { return "cpu"; }
  bool computes_in(DType dtype) const override { return dtype == DType::f32; }
  bool takes_bf16(const OpCall& /*call*/) const override { return false; }

  Kernel prepare(const OpCall& call) override {
    omp_set_num_threads(threads_);
    return HostBackend::prepare(call);
  }

  std::function<void()> record(std::vector<Launch> launches) override {
    return [threads = threads_, program = HostBackend::record(std::move(launches))] {
      omp_set_num_threads(threads);
      const FlushDenormals while_running;
      program();
    };
  }

 private:
  int threads_;
};

}  // namespace
}  // namespace sidelight::cpu

SIDELIGHT_BACKEND(sidelight::cpu::CpuBackend)
