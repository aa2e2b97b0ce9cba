#include "runtime/fault_origins.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "graph/op.hpp"
#include "runtime/split_rows.hpp"

namespace sidelight {
namespace {

/// A sum of squares of such numbers overflows in float32.
bool is_huge(const HostTensor& value) {
  return value.type().dtype != DType::i64 &&
         std::ranges::any_of(value.numbers(), [](double number) { return std::abs(number) > 1e16; });
}

}  // namespace

FaultOrigins::FaultOrigins(const Graph& graph) : graph_(graph) {
  for (const Node& node : graph.nodes) {
    if (is_view(node.call)) {
      const ValueId input = node.inputs[0];
      viewed_[node.outputs[0]] = viewed_.contains(input) ? viewed_.at(input) : input;
    }
  }
}

std::optional<FaultOrigins::Fault> FaultOrigins::fault_in(const std::vector<ValueId>& values) const {
  std::optional<Fault> worst;
  for (const ValueId value : values) {
    const auto found = faults_.find(viewed_.contains(value) ? viewed_.at(value) : value);
    if (found != faults_.end() && (!worst || (worst->is_finite && !found->second.is_finite))) {
      worst = found->second;
    }
  }
  return worst;
}

void FaultOrigins::see(const Node& node, ValueId output, const HostTensor& value) {
  const bool is_finite = value.is_finite();
  if (is_finite && !is_huge(value)) {
    return;
  }
  const std::optional<Fault> inherited = fault_in(node.inputs);
  faults_[output] = {
      is_finite,
      inherited ? inherited->origin
                : fmt::format("the first value that {} comes from the op {} in {}, with the shape {}{}",
                              is_finite ? "is so large that others overflow" : "is not finite", node.call.op,
                              node.path, format_shape(value.shape()),
                              is_collective(node.call) ? ", and so from another rank; debug on one" : "")};
}

void FaultOrigins::need_finite_results() const {
  // The states first, since a mere metric may have a fault of its own.
  std::vector<ValueId> results = graph_.results();
  std::ranges::reverse(results);
  if (const std::optional<Fault> fault = fault_in(results); fault && !fault->is_finite) {
    throw Diverged("{}", fault->origin);
  }
}

}  // namespace sidelight
