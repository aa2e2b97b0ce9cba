#pragma once

#include <optional>
#include <string_view>

#include "graph/graph.hpp"

namespace sidelight {

/// What a fusion pattern needs: finding the nodes around a value, and replacing several nodes with one.
class GraphEditor {
 public:
  explicit GraphEditor(Graph& graph);

  const TensorType& type(ValueId value) const { return graph_.types[value]; }
  /// The node that makes `value` as its first output, if it applies `op`.
  const Node* producer(ValueId value, std::string_view op) const;
  /// The same, if only one input of one node reads the value, so that it need not be stored.
  const Node* sole_producer(ValueId value, std::string_view op) const;
  bool is_read_once(ValueId value) const { return readers_[value] == 1; }

  /// Puts `fused` where the last of `parts` was, and fills in its types. Does nothing and returns false if
  /// one of its inputs depends on a part.
  bool replace(const std::vector<const Node*>& parts, Node fused);

  /// Closes the gaps that replace() left, and puts the nodes back into a valid order.
  void finish();

 private:
  size_t index_of(const Node* node) const { return node - graph_.nodes.data(); }
  bool depends_on(const std::vector<ValueId>& values, const std::vector<const Node*>& parts) const;
  void record(size_t index);

  Graph& graph_;
  std::vector<std::optional<size_t>> producers_;
  std::vector<int> readers_;
};

}  // namespace sidelight
