// A step that runs its batch in parts, as a row of graphs of which some are repeated.
#pragma once

#include <functional>
#include <set>

#include "graph/graph.hpp"

namespace sidelight {

struct Stage {
  /// It has no states. An input or output is named after the value of the frame that it stands for.
  Graph graph;
  /// Then it runs once for each part, whose number is its `part_input`. Each output is summed over the parts.
  bool is_repeated = false;
};

struct Stages {
  /// The step's inputs, outputs and states, without nodes.
  Graph frame;
  std::vector<Stage> stages;
  int64_t parts = 1;
};

/// Turns a graph of the whole batch, backward pass included, into one with the same results that holds the
/// activations of only one part at a time. The inputs that are named have a row for each image.
///
/// The rows are divided as among ranks (split_rows.hpp), but the parts run one after another. Whatever needs
/// all rows, such as a loss, thus ends a pass over the parts, and the next pass computes what it needs of the
/// earlier ones again. Only small values that took much work, such as an encoder's features, are kept.
Stages run_in_parts(Graph whole, const std::set<std::string>& inputs, int64_t parts);

/// The first batch norm over feature maps or tokens, or null. With one, parts would save no memory.
const Node* find_norm_across_images(const Graph& whole);

/// The nodes from `first` to before `end` run once for each part.
struct Loop {
  size_t first;
  size_t end;
};

struct LoopedGraph {
  Graph graph;
  std::vector<Loop> loops;
};

/// Makes one graph of the stages, after `rewrite` has seen each. Its nodes must keep their order, and its
/// memory must be planned with reuse, since a loop carries a value on by overwriting it in place.
LoopedGraph join_stages(const Stages& stages, const std::function<void(Graph&)>& rewrite);

}  // namespace sidelight
