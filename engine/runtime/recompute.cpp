#include "runtime/recompute.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "graph/op.hpp"
#include "runtime/lifetimes.hpp"
#include "runtime/repetition.hpp"

namespace sidelight {
namespace {

struct Peak {
  size_t node = 0;
  size_t bytes = 0;
};

/// Results are left out, because most are stored over states.
Peak find_peak(const Graph& graph, const std::vector<size_t>& last_use) {
  std::vector<size_t> freed_after(graph.nodes.size());
  size_t held = 0;
  Peak peak;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    for (const ValueId output : graph.nodes[index].outputs) {
      if (!is_view(graph.nodes[index].call) && last_use[output] < graph.nodes.size()) {
        held += graph.types[output].bytes();
        freed_after[last_use[output]] += graph.types[output].bytes();
      }
    }
    if (held > peak.bytes) {
      peak = {index, held};
    }
    held -= freed_after[index];
  }
  return peak;
}

class Recomputation {
 public:
  Recomputation(Graph& graph, const Backend& backend)
      : graph_(graph),
        backend_(backend),
        roots_(view_roots(graph)),
        last_use_(last_uses(graph, roots_)),
        peak_(find_peak(graph, last_use_)),
        nodes_(std::exchange(graph.nodes, {})) {
    for (const auto& [name, use] : graph.states) {
      states_.insert(use.before);
    }
  }

  void run() {
    for (size_t index = 0; index < nodes_.size(); ++index) {
      Node node = nodes_[index];
      if (index <= peak_.node) {
        early_makers_[node.outputs[0]] = &nodes_[index];
      } else {
        for (ValueId& input : node.inputs) {
          input = after_peak(input, index);
        }
      }
      graph_.nodes.push_back(std::move(node));
    }
  }

 private:
  /// A smaller share of the peak is not worth a launch.
  static constexpr size_t least_share = 4096;

  bool is_cheap(const Node& node) const {
    // Casting a weight again costs as much as the few products that read it.
    return definition_of(node.call).is_cheap && !states_.contains(roots_[node.inputs[0]]);
  }

  bool can_remake(ValueId root, size_t reader) const {
    const auto maker = early_makers_.find(root);
    if (maker == early_makers_.end() || !is_cheap(*maker->second) || last_use_[root] == nodes_.size() ||
        graph_.types[root].bytes() < peak_.bytes / least_share) {
      return false;
    }
    return std::ranges::all_of(maker->second->inputs, [&](ValueId input) {
      const ValueId source = roots_[input];
      return states_.contains(source) || last_use_[source] >= reader || can_remake(source, reader);
    });
  }

  /// The value to read in place of this one. The first reader after the peak decides for all.
  ValueId after_peak(ValueId value, size_t reader) {
    if (!stand_ins_.contains(value)) {
      const ValueId stand_in =
          should_remake(value, reader) ? remake(*early_makers_.at(value), reader) : value;
      stand_ins_[value] = stand_in;
    }
    return stand_ins_.at(value);
  }

  bool should_remake(ValueId value, size_t reader) {
    const ValueId root = roots_[value];
    if (root == value) {
      return can_remake(root, reader);
    }
    return early_makers_.contains(value) && after_peak(root, reader) != root;
  }

  ValueId remake(Node node, size_t reader) {
    for (ValueId& input : node.inputs) {
      input = after_peak(input, reader);
    }
    return append_repetition(graph_, remaker_of_first_output(std::move(node), backend_)).outputs[0];
  }

  Graph& graph_;
  const Backend& backend_;
  std::vector<ValueId> roots_;
  std::vector<size_t> last_use_;
  Peak peak_;
  std::vector<Node> nodes_;
  std::set<ValueId> states_;
  /// The nodes up to the peak, by their first outputs.
  std::map<ValueId, const Node*> early_makers_;
  std::map<ValueId, ValueId> stand_ins_;
};

}  // namespace

void recompute_cheap_activations(Graph& graph, const Backend& backend) {
  Recomputation(graph, backend).run();
}

}  // namespace sidelight
