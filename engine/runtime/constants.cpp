#include "runtime/packed_constants.hpp"

namespace sidelight {

PackedConstants::PackedConstants(const Plan& plan, const StateStore& states) : plan_(plan), states_(states) {
  if (plan.packed_bytes() > 0) {
    memory_ = plan.backend().allocate(plan.packed_bytes());
  }
  for (const PackedConstant& constant : plan.constants()) {
    for (const size_t node : constant.nodes) {
      by_node_[node] = &constant;
    }
  }
}

void PackedConstants::bind(size_t node, Arguments& arguments) {
  if (!by_node_.contains(node)) {
    return;
  }
  const PackedConstant& constant = *by_node_.at(node);
  std::byte* packed = memory_.get() + constant.offset;
  arguments.packed = packed;
  if (node == constant.nodes[0]) {
    const Packing& packing = *plan_.kernel(node)->packing;
    copies_.push_back({.pack = {[&packing, packed](const Arguments& given) { packing.run(given, packed); }},
                       .arguments = arguments,
                       .changes = &states_.changes(constant.state)});
  }
}

void PackedConstants::refresh() {
  std::vector<Launch> stale;
  for (Copy& copy : copies_) {
    if (copy.changes_when_packed != *copy.changes) {
      stale.push_back({&copy.pack, copy.arguments});
      copy.changes_when_packed = *copy.changes;
    }
  }
  if (!stale.empty()) {
    plan_.backend().record(std::move(stale))();
  }
}

}  // namespace sidelight
