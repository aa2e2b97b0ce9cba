#include "runtime/constants.hpp"

namespace sidelight {

Constants::Constants(const Plan& plan, const StateStore& states) : plan_(plan) {
  if (plan.packed_bytes() > 0) {
    packed_ = plan.backend().allocate(plan.packed_bytes());
  }
  for (const PackedConstant& constant : plan.constants()) {
    for (const size_t node : constant.nodes) {
      by_node_[node] = &constant;
    }
  }
  for (const auto& [name, use] : plan.graph().states) {
    if (!use.is_written()) {
      changes_.push_back(&states.changes(name));
    }
  }
}

bool Constants::bind(size_t node, Launch& launch) {
  if (node < plan_.constant_nodes()) {
    launches_.push_back(launch);
    return true;
  }
  if (const auto found = by_node_.find(node); found != by_node_.end()) {
    std::byte* packed = packed_.get() + found->second->offset;
    launch.arguments.packed = packed;
    if (node == found->second->nodes[0]) {
      const Packing& packing = *launch.kernel->packing;
      packers_.push_back({[&packing, packed](const Arguments& given) { packing.run(given, packed); }});
      launches_.push_back({&packers_.back(), launch.arguments});
    }
  }
  return false;
}

void Constants::refresh() {
  uint64_t changes = 0;
  for (const uint64_t* count : changes_) {
    changes += *count;
  }
  if (!launches_.empty() && changes_when_made_ != changes) {
    plan_.backend().record(launches_)();
    changes_when_made_ = changes;
  }
}

}  // namespace sidelight
