#include "cuda/lowering/lowering.hpp"

namespace sidelight::cuda {

const LoweringTable& lowering_table() {
  static const LoweringTable table = [] {
    LoweringTable all;
    for (const auto add :
         {add_attention, add_augmentation, add_convolutions, add_elementwise, add_indexing, add_layout,
          add_matrices, add_normalization, add_pooling, add_reductions, add_updates}) {
      add(all);
    }
    return all;
  }();
  return table;
}

}  // namespace sidelight::cuda
