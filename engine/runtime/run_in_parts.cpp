#include <algorithm>

#include "graph/op.hpp"
#include "runtime/call_cost.hpp"
#include "runtime/rewrite.hpp"
#include "runtime/split_rows.hpp"
#include "runtime/stages.hpp"
#include "runtime/switches.hpp"
#include "runtime/unread_rows.hpp"

namespace sidelight {
namespace {

/// Where a value of one part's graph comes from.
struct Origin {
  /// Nothing for an input, a state, or a sum over the parts.
  std::optional<size_t> node;
  /// For a sum, each part's term.
  std::optional<ValueId> term;
  /// How many passes over the parts must be over before it can be made.
  size_t passes = 0;
  bool differs_by_part = false;
};

/// These cost little or nothing beside their readers, or are fused with them.
bool is_made_by_each_reader(const OpCall& call) {
  return is_view(call) || call.op == "permute" || call.op == "broadcast" || call.op == "constant";
}

/// Stage 2p runs once, after p passes. Stage 2p + 1 is the pass that follows. They are built from the last to
/// the first, since each says what it needs from the earlier ones.
class StageBuilder {
 public:
  StageBuilder(Graph part, int64_t parts, size_t most_kept_bytes)
      : part_(std::move(part)),
        parts_(parts),
        most_kept_bytes_(most_kept_bytes),
        index_(part_.inputs.at(part_input)),
        origins_(part_.types.size()) {
    origins_[index_].differs_by_part = true;
    for (size_t node = 0; node < part_.nodes.size(); ++node) {
      note_origins(node);
    }
  }

  Stages build() {
    const size_t passes = std::ranges::max(origins_, {}, &Origin::passes).passes;
    wanted_.resize(2 * passes + 1);
    for (const ValueId result : part_.results()) {
      wanted_.back().insert(result);
    }
    Stages result{.stages = std::vector<Stage>(wanted_.size()), .parts = parts_};
    for (stage_ = wanted_.size(); stage_-- > 0;) {
      result.stages[stage_] = build_stage();
    }
    result.frame = std::move(part_);
    result.frame.nodes.clear();
    result.frame.inputs.erase(part_input);
    return result;
  }

 private:
  using Nodes = std::set<size_t>;

  void note_origins(size_t index) {
    const Node& node = part_.nodes[index];
    if (node.call.op == sum_of_parts) {
      for (size_t output = 0; output < node.outputs.size(); ++output) {
        const ValueId term = node.inputs[output];
        origins_[node.outputs[output]] = {.term = term, .passes = origins_[term].passes + 1};
      }
      return;
    }
    Origin origin{.node = index};
    for (const ValueId input : node.inputs) {
      origin.passes = std::max(origin.passes, origins_[input].passes);
      origin.differs_by_part |= origins_[input].differs_by_part;
    }
    for (const ValueId output : node.outputs) {
      origins_[output] = origin;
    }
  }

  /// The first that can make the value.
  size_t stage_of(ValueId value) const {
    const Origin& origin = origins_[value];
    return 2 * origin.passes + (origin.differs_by_part ? 1 : 0) - (origin.term ? 1 : 0);
  }

  bool is_made_here(ValueId value) const {
    const Origin& origin = origins_[value];
    return origin.node && !kept_.contains(value) &&
           (origin.differs_by_part || stage_of(value) == stage_ ||
            is_made_by_each_reader(part_.nodes[*origin.node].call));
  }

  bool may_be_kept(ValueId value) const {
    const Origin& origin = origins_[value];
    const TensorType& type = part_.types[value];
    return origin.differs_by_part && stage_of(value) < stage_ && is_float(type.dtype) &&
           type.bytes() * parts_ <= most_kept_bytes_ && part_.nodes[*origin.node].outputs.size() == 1;
  }

  /// The nodes, beyond the known ones, that this stage must run to have the values. With `stops`, it collects
  /// there the values that may be kept, and does not look behind them.
  Nodes nodes_behind(std::vector<ValueId> values, const Nodes& known,
                     std::map<size_t, ValueId>* stops = nullptr) const {
    Nodes found;
    while (!values.empty()) {
      const ValueId value = values.back();
      values.pop_back();
      if (!is_made_here(value)) {
        continue;
      }
      const size_t node = *origins_[value].node;
      if (stops != nullptr && may_be_kept(value)) {
        (*stops)[node] = value;
      } else if (!known.contains(node) && found.insert(node).second) {
        std::ranges::copy(part_.nodes[node].inputs, std::back_inserter(values));
      }
    }
    return found;
  }

  double work_in(const Nodes& nodes) const {
    double work = 0;
    for (const size_t node : nodes) {
      work += work_of(part_.nodes[node].call);
    }
    return work;
  }

  /// A value is made again if that adds little to the stage's work, as in a backward pass, and else kept.
  Nodes choose_nodes(const std::vector<ValueId>& results) {
    constexpr double little = 0.125;
    kept_.clear();
    std::map<size_t, ValueId> stops;
    Nodes nodes = nodes_behind(results, {}, &stops);
    const double work = work_in(nodes);
    for (const auto& [node, value] : stops) {
      if (Nodes more = nodes_behind({value}, nodes); work_in(more) <= little * work) {
        nodes.merge(more);
      } else {
        kept_.insert(value);
      }
    }
    return nodes;
  }

  ValueId add_value(const Shape& shape, ValueId like, const Origin& origin) {
    part_.types.push_back({part_.types[like].dtype, shape});
    origins_.push_back(origin);
    return std::ssize(origins_) - 1;
  }

  Node node_making(ValueId output, const char* op, Attributes attributes,
                   const std::vector<ValueId>& inputs) const {
    Node node{{op, std::move(attributes), {}, {part_.types[output]}}, inputs, {output}, "the batch's parts"};
    for (const ValueId input : inputs) {
      node.call.inputs.push_back(part_.types[input]);
    }
    return node;
  }

  /// [1, part, element]: the value of every part, as the sum of each among zeros.
  ValueId store_of(ValueId value) {
    if (!stores_.contains(value)) {
      const Origin origin = origins_[value];
      const auto add = [&](const char* op, const Attributes& attributes, const std::vector<ValueId>& inputs,
                           const Shape& shape) {
        const ValueId output = add_value(shape, value, {part_.nodes.size(), {}, origin.passes, true});
        part_.nodes.push_back(node_making(output, op, attributes, inputs));
        return output;
      };
      const Shape own{1, 1, part_.types[value].elements()};
      const Shape all{1, parts_, own[2]};
      const ValueId flat = add("reshape", {{"shape", own}}, {value}, own);
      const ValueId term = add("scatter_add", {{"axis", 1}, {"size", parts_}}, {flat, index_}, all);
      stores_[value] = add_value(all, value, {.term = term, .passes = origin.passes + 1});
    }
    return stores_.at(value);
  }

  /// Gives the graph a value that none of the part's nodes makes there.
  void take_over(ValueId value, Graph& graph, std::set<ValueId>& taken) {
    if (is_made_here(value) || !taken.insert(value).second) {
      return;
    }
    if (kept_.contains(value)) {
      const ValueId store = store_of(value);
      take_over(store, graph, taken);
      take_over(index_, graph, taken);
      const ValueId flat = add_value({1, 1, part_.types[value].elements()}, value, {});
      graph.nodes.push_back(node_making(flat, "gather", {{"axis", 1}}, {store, index_}));
      graph.nodes.push_back(node_making(value, "reshape", {{"shape", part_.types[value].shape}}, {flat}));
      return;
    }
    graph.inputs[value == index_ ? part_input : std::to_string(value)] = value;
    if (origins_[value].node || origins_[value].term) {
      wanted_[stage_of(value)].insert(value);
    }
  }

  Stage build_stage() {
    Stage stage{.is_repeated = stage_ % 2 == 1};
    Graph& graph = stage.graph;
    std::vector<ValueId> results;
    for (const ValueId value : wanted_[stage_]) {
      results.push_back(stage.is_repeated ? origins_[value].term.value() : value);
      graph.outputs[std::to_string(value)] = results.back();
    }
    Nodes added;
    std::set<ValueId> taken;
    const auto make = [&](ValueId value) {
      for (const size_t index : nodes_behind({value}, added)) {
        const Node node = part_.nodes[index];
        for (const ValueId input : node.inputs) {
          take_over(input, graph, taken);
        }
        graph.nodes.push_back(node);
        added.insert(index);
      }
      take_over(value, graph, taken);
    };
    // What is made again waits for its first reader, so that one view's activations are held at a time.
    for (const size_t index : choose_nodes(results)) {
      if (const ValueId output = part_.nodes[index].outputs[0]; stage_of(output) == stage_) {
        make(output);
      }
    }
    std::ranges::for_each(results, make);
    graph.types = part_.types;
    return stage;
  }

  Graph part_;
  int64_t parts_;
  size_t most_kept_bytes_;
  ValueId index_;
  std::vector<Origin> origins_;
  /// For each stage, the values that later ones read.
  std::vector<std::set<ValueId>> wanted_;
  std::map<ValueId, ValueId> stores_;
  /// The stage that is being built, and the values of earlier passes that it takes from their stores.
  size_t stage_ = 0;
  std::set<ValueId> kept_;
};

}  // namespace

Stages run_in_parts(Graph whole, const std::set<std::string>& inputs, int64_t parts) {
  prune(whole);
  // Only while both passes are in one graph can it be seen which tokens nothing reads.
  if (!is_disabled("unread_rows")) {
    skip_unread_rows(whole);
  }
  size_t largest_activation = 0;
  for (const Node& node : whole.nodes) {
    largest_activation = std::max(largest_activation, node.is_in_layer ? node.call.outputs[0].bytes() : 0);
  }
  Graph part = split_into_parts(whole, inputs, parts);
  prune(part);
  constexpr size_t much_smaller = 16;
  return StageBuilder(std::move(part), parts, largest_activation / much_smaller).build();
}

const Node* find_norm_across_images(const Graph& whole) {
  const auto found = std::ranges::find_if(whole.nodes, [](const Node& node) {
    return family_of(node.call) == OpFamily::channel_norm && node.call.inputs[0].rank() > 2;
  });
  return found == whole.nodes.end() ? nullptr : &*found;
}

}  // namespace sidelight
