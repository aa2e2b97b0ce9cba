#include "graph/op.hpp"

#include "graph/ops/rules.hpp"

namespace sidelight {

const OpTable& op_table() {
  static const OpTable all_ops = [] {
    OpTable ops;
    define_elementwise_ops(ops);
    define_layout_ops(ops);
    define_index_ops(ops);
    define_reduction_ops(ops);
    define_matrix_ops(ops);
    define_image_ops(ops);
    define_normalization_ops(ops);
    define_attention_ops(ops);
    define_update_ops(ops);
    define_planned_ops(ops);
    return ops;
  }();
  return all_ops;
}

const OpDefinition& definition_of(const OpCall& call) {
  const auto found = op_table().find(call.op);
  if (found == op_table().end()) {
    throw Error("the op '{}' has no definition in engine/graph/ops", call.op);
  }
  return found->second;
}

std::vector<InPlace> in_place_pairs(const OpCall& call) {
  const auto rule = definition_of(call).in_place;
  return rule != nullptr ? rule(call) : std::vector<InPlace>{};
}

bool has_products(const OpCall& call) {
  const OpFamily family = family_of(call);
  return family == OpFamily::product || family == OpFamily::convolution || family == OpFamily::attention;
}

bool is_normalisation(const OpCall& call) {
  return family_of(call) == OpFamily::channel_norm || family_of(call) == OpFamily::row_norm;
}

}  // namespace sidelight
