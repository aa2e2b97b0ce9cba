#pragma once

#include <set>

#include "graph/graph.hpp"
#include "runtime/state_store.hpp"

namespace sidelight {

/// One computation traced at two batch sizes, which tells the sizes that follow the batch from those that do
/// not.
struct TwoTraces {
  /// Large primes, so that no other size equals them by chance.
  static constexpr int64_t first_batch = 1009;
  static constexpr int64_t second_batch = 1013;

  Graph first;
  Graph second;
};

/// The values that depend on the images or on their number.
std::set<ValueId> varying_values(const TwoTraces& traces);

/// The other values, as far as those are made from them, worked out from the states.
std::map<ValueId, HostTensor> fold_constants(const Graph& graph, const std::set<ValueId>& varying,
                                             const StateStore& states, Backend& backend);

}  // namespace sidelight
