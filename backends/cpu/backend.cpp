#include <omp.h>

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

#include "cpu/augment/augment.hpp"
#include "cpu/bf16_unit.hpp"
#include "cpu/conv/conv.hpp"
#include "cpu/kernels.hpp"

namespace sidelight::cpu {
namespace {

struct Tables {
  KernelTable kernels;
  Bf16Rules bf16;
};

Tables all_kernels(const Ranks& ranks) {
  KernelTable kernels;
  Bf16Rules bf16;
  add_attention_kernels(kernels, bf16);
  add_augment_kernel(kernels);
  bf16["augment"] = any_mixture;
  add_cast_kernel(kernels, bf16);
  add_conv_kernels(kernels, bf16);
  add_elementwise_kernels(kernels, bf16);
  add_gelu_kernels(kernels, bf16);
  add_index_kernels(kernels);
  add_layer_norm_kernels(kernels, bf16);
  add_layout_kernels(kernels, bf16);
  add_log_determinant_kernel(kernels);
  add_normalization_kernels(kernels, bf16, ranks);
  add_pooling_kernels(kernels, bf16);
  add_product_kernels(kernels, bf16);
  add_reduction_kernels(kernels, bf16);
  add_softmax_kernels(kernels);
  add_top_k_kernel(kernels);
  add_update_kernels(kernels);
  return {std::move(kernels), std::move(bf16)};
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

/// The caller may share OpenMP with us, as PyTorch does, so its number of threads is put back.
class ThreadCount {
 public:
  explicit ThreadCount(int threads) { omp_set_num_threads(threads); }
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;
  ~ThreadCount() { omp_set_num_threads(before_); }

 private:
  int before_ = omp_get_max_threads();
};

class CpuBackend : public HostBackend {
 public:
  explicit CpuBackend(const BackendOptions& options) : CpuBackend(all_kernels(*options.ranks), options) {}

  std::string name() const override { return "cpu"; }
  bool computes_in(DType dtype) const override {
    return dtype == DType::f32 || (dtype == DType::bf16 && bf16_unit() != Bf16Unit::none);
  }

  bool takes_bf16(const OpCall& call) const override {
    const auto rule = bf16_.find(call.op);
    return rule != bf16_.end() && rule->second(call);
  }

  Kernel prepare(const OpCall& call) override {
    const ThreadCount ours(threads_);
    return HostBackend::prepare(call);
  }

  std::function<void()> record(std::vector<Launch> launches) override {
    return [threads = threads_, program = HostBackend::record(std::move(launches))] {
      const ThreadCount ours(threads);
      const FlushDenormals while_running;
      program();
    };
  }

 private:
  CpuBackend(Tables tables, const BackendOptions& options)
      : HostBackend(std::move(tables.kernels), *options.ranks),
        bf16_(std::move(tables.bf16)),
        threads_(options.threads) {
    omp_set_dynamic(0);
  }

  Bf16Rules bf16_;
  int threads_;
};

}  // namespace
}  // namespace sidelight::cpu

SIDELIGHT_BACKEND(sidelight::cpu::CpuBackend)
