#include "runtime/memory_plan.hpp"

#include <algorithm>
#include <optional>

#include "graph/op.hpp"
#include "runtime/backend.hpp"
#include "runtime/lifetimes.hpp"

namespace sidelight {
namespace {

/// Memory that is in use from one node to another, both included.
struct Block {
  size_t bytes = 0;
  size_t first = 0;
  size_t last = 0;
  Place place;
};

class BlockAssignment {
 public:
  BlockAssignment(const Graph& graph, bool reuse)
      : graph_(graph),
        roots_(view_roots(graph)),
        last_use_(last_uses(graph, roots_)),
        block_of_(graph.types.size()) {
    for (const auto& [name, value] : graph.inputs) {
      open_block(value, 0);
    }
    for (const auto& [name, use] : graph.states) {
      open_block(use.before, 0);
      blocks.back().place.state = name;
      replaced_[use.after] = use.before;
    }
    for (size_t index = 0; index < graph.nodes.size(); ++index) {
      place_outputs(index, reuse);
    }
  }

  Place place_of(ValueId value) const {
    const std::optional<size_t> block = block_of_[roots_[value]];
    return block ? blocks[*block].place : Place{};
  }

  std::vector<Block> blocks;

 private:
  void open_block(ValueId value, size_t index) {
    block_of_[value] = blocks.size();
    blocks.push_back({.bytes = graph_.types[value].bytes(), .first = index, .last = last_use_[value]});
  }

  bool may_overwrite(size_t index, ValueId input, ValueId output) const {
    const Block& block = blocks[*block_of_[roots_[input]]];
    const auto is_same_memory = [&](ValueId other) { return roots_[other] == roots_[input]; };
    if (last_use_[roots_[input]] != index ||
        std::ranges::count_if(graph_.nodes[index].inputs, is_same_memory) > 1) {
      return false;
    }
    return block.place.state.empty() || roots_[graph_.states.at(block.place.state).after] == output;
  }

  void place_outputs(size_t index, bool reuse) {
    const Node& node = graph_.nodes[index];
    if (is_view(node.call)) {
      return;
    }
    // A state's next value goes straight into the state, once nothing reads the old one.
    for (const ValueId output : node.outputs) {
      if (const auto old = replaced_.find(output);
          reuse && old != replaced_.end() && last_use_[old->second] < index) {
        block_of_[output] = block_of_[old->second];
      }
    }
    for (const InPlace pair : reuse ? in_place_pairs(node.call) : std::vector<InPlace>{}) {
      const ValueId input = node.inputs[pair.input];
      const ValueId output = node.outputs[pair.output];
      const bool is_same_dtype = graph_.types[input].dtype == graph_.types[output].dtype;
      if (!block_of_[output] && is_same_dtype && may_overwrite(index, input, output)) {
        block_of_[output] = block_of_[roots_[input]];
        blocks[*block_of_[output]].last = last_use_[output];
      }
    }
    for (const ValueId output : node.outputs) {
      if (!block_of_[output]) {
        open_block(output, index);
      }
    }
  }

  const Graph& graph_;
  std::vector<ValueId> roots_;
  /// These two are indexed by roots.
  std::vector<size_t> last_use_;
  std::vector<std::optional<size_t>> block_of_;
  /// Each state's value before the run, by its value afterwards.
  std::map<ValueId, ValueId> replaced_;
};

/// Gives each block that is not a state the lowest offset that is free for its whole life, largest blocks
/// first. Returns the size of the arena.
size_t pack(std::vector<Block>& blocks, bool reuse) {
  std::vector<Block*> waiting;
  for (Block& block : blocks) {
    if (block.place.state.empty() && block.bytes > 0) {
      waiting.push_back(&block);
    }
  }
  std::ranges::stable_sort(waiting, std::greater{}, &Block::bytes);

  const auto offset_of = [](const Block* block) { return block->place.offset; };
  std::vector<Block*> by_offset;
  size_t arena_bytes = 0;
  for (Block* block : waiting) {
    size_t offset = 0;
    for (const Block* other : by_offset) {
      if (reuse && (other->last < block->first || block->last < other->first)) {
        continue;
      }
      if (offset + block->bytes <= other->place.offset) {
        break;
      }
      offset = std::max(offset, align_bytes(other->place.offset + other->bytes));
    }
    block->place.offset = offset;
    by_offset.insert(std::ranges::upper_bound(by_offset, offset, {}, offset_of), block);
    arena_bytes = std::max(arena_bytes, align_bytes(offset + block->bytes));
  }
  return arena_bytes;
}

}  // namespace

MemoryPlan plan_memory(const Graph& graph, const std::vector<size_t>& workspace_bytes, bool reuse) {
  BlockAssignment assignment(graph, reuse);
  std::vector<Block>& blocks = assignment.blocks;
  const size_t first_workspace = blocks.size();
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    blocks.push_back({.bytes = workspace_bytes[index], .first = index, .last = index});
  }

  MemoryPlan plan;
  plan.arena_bytes = pack(blocks, reuse);
  for (ValueId value = 0; value < std::ssize(graph.types); ++value) {
    plan.values.push_back(assignment.place_of(value));
  }
  for (size_t block = first_workspace; block < blocks.size(); ++block) {
    plan.workspaces.push_back(blocks[block].place.offset);
  }
  return plan;
}

void copy_results_out_of_states(Graph& graph) {
  const std::vector<ValueId> roots = view_roots(graph);
  std::vector<bool> is_overwritten(graph.types.size());
  for (const auto& [name, use] : graph.states) {
    is_overwritten[use.before] = use.is_written();
  }
  const auto protect = [&](ValueId& result) {
    if (!is_overwritten[roots[result]]) {
      return;
    }
    const TensorType type = graph.types[result];
    const ValueId copy = std::ssize(graph.types);
    graph.types.push_back(type);
    graph.nodes.push_back(
        {.call = {.op = "copy", .inputs = {type}, .outputs = {type}}, .inputs = {result}, .outputs = {copy}});
    result = copy;
  };
  for (auto& [name, output] : graph.outputs) {
    protect(output);
  }
  for (auto& [name, use] : graph.states) {
    if (use.is_written()) {
      protect(use.after);
    }
  }
}

}  // namespace sidelight
