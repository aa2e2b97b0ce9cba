#pragma once

#include <optional>

#include "graph/graph.hpp"
#include "graph/host_tensor.hpp"

namespace sidelight {

/// Follows values that are not finite from where they arise to a graph's results. The first of them need not
/// be the cause: a mask may discard it, and a finite value may be so large that the next op overflows.
class FaultOrigins {
 public:
  explicit FaultOrigins(const Graph& graph);

  /// Call it for each output of each node that is no view, in the order in which they run.
  void see(const Node& node, ValueId output, const HostTensor& value);
  /// Throws Diverged, naming the op and the module at the origin, if a result is not finite.
  void need_finite_results() const;

 private:
  struct Fault {
    bool is_finite = false;
    std::string origin;
  };

  /// The worst that any of them has.
  std::optional<Fault> fault_in(const std::vector<ValueId>& values) const;

  const Graph& graph_;
  /// For a view, the value whose numbers it shows.
  std::map<ValueId, ValueId> viewed_;
  std::map<ValueId, Fault> faults_;
};

}  // namespace sidelight
