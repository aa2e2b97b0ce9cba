// A traced computation, as plain data.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/types.hpp"

namespace sidelight {

/// An index into Graph::types. Each value is made once and never changes.
using ValueId = int64_t;

struct Node {
  OpCall call;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  /// The module that the op was traced in.
  std::string path;
  /// Whether that is an encoder or a layer, where a plan may use bf16.
  bool is_in_layer = false;

  bool operator==(const Node&) const = default;
};

/// State outlives a run of the graph, which finds `before` in it and leaves `after`.
struct StateUse {
  ValueId before;
  ValueId after;

  bool is_written() const { return after != before; }
  bool operator==(const StateUse&) const = default;
};

struct Graph {
  std::vector<TensorType> types;
  /// Each node comes after those that make its inputs.
  std::vector<Node> nodes;
  std::map<std::string, ValueId> inputs;
  std::map<std::string, ValueId> outputs;
  std::map<std::string, StateUse> states;
  /// Values that later runs read again (runtime/constant_nodes.hpp).
  std::vector<ValueId> kept;

  /// What a run must deliver: the outputs and the written states.
  std::vector<ValueId> results() const {
    std::vector<ValueId> values;
    values.reserve(outputs.size() + states.size());
    for (const auto& [name, value] : outputs) {
      values.push_back(value);
    }
    for (const auto& [name, use] : states) {
      if (use.is_written()) {
        values.push_back(use.after);
      }
    }
    return values;
  }

  bool operator==(const Graph&) const = default;
};

}  // namespace sidelight
