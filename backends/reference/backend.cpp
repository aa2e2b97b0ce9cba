#include "augment.hpp"
#include "kernels.hpp"

namespace sidelight::reference {
namespace {

KernelTable all_kernels(const Ranks& ranks) {
  KernelTable kernels;
  add_augment_kernel(kernels);
  add_attention_kernels(kernels);
  add_elementwise_kernels(kernels);
  add_image_kernels(kernels);
  add_layout_kernels(kernels);
  add_matrix_kernels(kernels);
  add_normalization_kernels(kernels, ranks);
  add_reduction_kernels(kernels);
  add_update_kernels(kernels);
  return kernels;
}

class ReferenceBackend : public HostBackend {
 public:
  explicit ReferenceBackend(const BackendOptions& options)
      : HostBackend(all_kernels(*options.ranks), *options.ranks) {}

  std::string name() const override { return "reference"; }
  bool computes_in(DType dtype) const override { return is_float(dtype); }
  bool takes_bf16(const OpCall& call) const override { return call.op != "augment" && call.op != "copy"; }
};

}  // namespace
}  // namespace sidelight::reference

SIDELIGHT_BACKEND(sidelight::reference::ReferenceBackend)
