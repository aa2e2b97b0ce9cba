#include "runtime/unread_rows.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "graph/op.hpp"
#include "runtime/rewrite.hpp"

namespace sidelight {
namespace {

/// The same tokens of each sequence. A tensor of rows is [sequences, tokens, width] or [sequences * tokens,
/// width].
struct Selection {
  int64_t sequences;
  int64_t tokens;
  int64_t start;
  int64_t stop;

  auto operator<=>(const Selection&) const = default;

  bool has_rows(const Shape& shape) const {
    return shape.size() == 3 ? shape[0] == sequences && shape[1] == tokens
                             : shape.size() == 2 && shape[0] == sequences * tokens;
  }

  /// The shape of the selected part of a tensor of rows, or of their statistics.
  Shape narrowed(Shape shape) const {
    int64_t& rows = shape[shape[0] == sequences ? 1 : 0];
    rows = rows / tokens * (stop - start);
    return shape;
  }

  Attributes range() const { return {{"axis", 1}, {"start", start}, {"stop", stop}, {"step", 1}}; }
};

/// What a slice takes, or an unslice fills.
std::optional<Selection> selection_of(const OpCall& call) {
  if (call.op != "slice" && call.op != "unslice") {
    return std::nullopt;
  }
  const Shape& whole = (call.op == "slice" ? call.inputs : call.outputs)[0].shape;
  if (whole.size() != 3 || call.integer("axis") != 1 || call.integer("step") != 1) {
    return std::nullopt;
  }
  return Selection{whole[0], whole[1], call.integer("start"), call.integer("stop")};
}

std::optional<TokenUse> token_use(const OpCall& call, const Selection& selection) {
  const auto rule = definition_of(call).tokens;
  if (rule == nullptr || !selection.has_rows(call.inputs[0].shape)) {
    return std::nullopt;
  }
  std::optional<TokenUse> use = rule(call);
  // A reshape may merge or split the tokens.
  return use && (use->outputs.empty() || selection.has_rows(call.outputs[0].shape)) ? use : std::nullopt;
}

class Narrowing {
 public:
  Narrowing(Graph& graph, Selection selection)
      : graph_(graph),
        selection_(selection),
        narrowed_nodes_(graph.nodes.size()),
        is_sparse_(graph.types.size()) {}

  void run() {
    follow_zeros();
    follow_readers();
    std::vector<Node> nodes = std::exchange(graph_.nodes, {});
    for (size_t index = 0; index < nodes.size(); ++index) {
      if (const std::optional<TokenUse>& rows = narrowed_nodes_[index]) {
        add_narrowed(std::move(nodes[index]), *rows);
      } else {
        add_whole(std::move(nodes[index]));
      }
    }
    prune(graph_);
  }

 private:
  bool is(const Node& node, const char* op) const {
    return node.call.op == op && selection_of(node.call) == selection_;
  }

  /// Finds the nodes whose other rows are known to be zero.
  void follow_zeros() {
    for (size_t index = 0; index < graph_.nodes.size(); ++index) {
      const Node& node = graph_.nodes[index];
      const std::optional<TokenUse> rows = token_use(node.call, selection_);
      const auto is_sparse = [&](size_t input) { return is_sparse_[node.inputs[input]]; };
      if (rows && !rows->factors.empty() && std::ranges::all_of(rows->factors, is_sparse)) {
        narrowed_nodes_[index] = rows;
        is_sparse_[node.outputs[0]] = !rows->outputs.empty();
      } else if (is(node, "unslice")) {
        is_sparse_[node.outputs[0]] = true;
      }
    }
  }

  /// Finds the nodes whose other rows nothing reads.
  void follow_readers() {
    std::vector<bool> is_read_whole(graph_.types.size());
    for (const ValueId result : graph_.results()) {
      is_read_whole[result] = true;
    }
    for (size_t index = graph_.nodes.size(); index-- > 0;) {
      const Node& node = graph_.nodes[index];
      std::optional<TokenUse>& narrowed = narrowed_nodes_[index];
      const std::optional<TokenUse> rows = token_use(node.call, selection_);
      if (rows && rows->outputs.size() == node.outputs.size() &&
          std::ranges::none_of(node.outputs, [&](ValueId output) { return is_read_whole[output]; })) {
        narrowed = rows;
      }
      for (size_t input = 0; input < node.inputs.size(); ++input) {
        if (!is(node, "slice") && (!narrowed || std::ranges::count(narrowed->inputs, input) == 0)) {
          is_read_whole[node.inputs[input]] = true;
        }
      }
    }
  }

  ValueId new_value(TensorType type) {
    graph_.types.push_back(std::move(type));
    return std::ssize(graph_.types) - 1;
  }

  ValueId apply(const Node& beside, const char* op, Attributes attributes, ValueId input, ValueId output) {
    graph_.nodes.push_back(
        {.call = {op, std::move(attributes), {graph_.types[input]}, {graph_.types[output]}},
         .inputs = {input},
         .outputs = {output},
         .path = beside.path,
         .is_in_layer = beside.is_in_layer});
    return output;
  }

  ValueId reshape(const Node& beside, ValueId input, ValueId output) {
    return apply(beside, "reshape", {{"shape", graph_.types[output].shape}}, input, output);
  }

  /// A new value for all rows of `whole`, or for the selected ones, as [sequences, tokens, width].
  ValueId new_sequences(ValueId whole, bool is_selected) {
    const TensorType& type = graph_.types[whole];
    const Shape shape{selection_.sequences, selection_.tokens,
                      type.elements() / (selection_.sequences * selection_.tokens)};
    return new_value({type.dtype, is_selected ? selection_.narrowed(shape) : shape});
  }

  ValueId new_selected(ValueId whole) {
    return selected_[whole] =
               new_value({graph_.types[whole].dtype, selection_.narrowed(graph_.types[whole].shape)});
  }

  ValueId selected_rows(const Node& reader, ValueId whole) {
    if (const auto known = selected_.find(whole); known != selected_.end()) {
      return known->second;
    }
    const ValueId all = reshape(reader, whole, new_sequences(whole, false));
    const ValueId few = apply(reader, "slice", selection_.range(), all, new_sequences(whole, true));
    return reshape(reader, few, new_selected(whole));
  }

  /// Rebuilds the whole value for readers that need the zeros too. It is pruned if there is no such reader.
  void fill_with_zeros(const Node& maker, ValueId whole) {
    Attributes range = selection_.range();
    range.emplace("size", selection_.tokens);
    const ValueId few = reshape(maker, selected_.at(whole), new_sequences(whole, true));
    reshape(maker, apply(maker, "unslice", range, few, new_sequences(whole, false)), whole);
  }

  void add_narrowed(Node node, const TokenUse& rows) {
    const ValueId whole = node.outputs[0];
    for (const size_t input : rows.inputs) {
      node.inputs[input] = selected_rows(node, node.inputs[input]);
      node.call.inputs[input] = graph_.types[node.inputs[input]];
    }
    for (const size_t output : rows.outputs) {
      node.outputs[output] = new_selected(node.outputs[output]);
      node.call.outputs[output] = graph_.types[node.outputs[output]];
    }
    if (node.call.op == "reshape") {
      node.call.attributes.at("shape") = node.call.outputs[0].shape;
    }
    graph_.nodes.push_back(node);
    if (is_sparse_[whole]) {
      fill_with_zeros(node, whole);
    }
  }

  void add_whole(Node node) {
    if (is(node, "slice") && selected_.contains(node.inputs[0])) {
      reshape(node, selected_.at(node.inputs[0]), node.outputs[0]);
      return;
    }
    if (is(node, "unslice")) {
      selected_[node.outputs[0]] = node.inputs[0];
    }
    graph_.nodes.push_back(std::move(node));
  }

  Graph& graph_;
  Selection selection_;
  /// For each node that is to run on the selected rows alone.
  std::vector<std::optional<TokenUse>> narrowed_nodes_;
  /// For each value, whether all its other rows are zero.
  std::vector<bool> is_sparse_;
  /// The selected rows of whole values.
  std::map<ValueId, ValueId> selected_;
};

}  // namespace

void skip_unread_rows(Graph& graph) {
  std::set<Selection> selections;
  for (const Node& node : graph.nodes) {
    const std::optional<Selection> selection = selection_of(node.call);
    // With more rows than this, the copies would eat the gain.
    if (selection && node.call.op == "slice" &&
        2 * (selection->stop - selection->start) <= selection->tokens) {
      selections.insert(*selection);
    }
  }
  for (const Selection& selection : selections) {
    Narrowing(graph, selection).run();
  }
}

}  // namespace sidelight
