#include "runtime/memory_budget.hpp"

#include <algorithm>
#include <limits>
#include <set>

#include "graph/op.hpp"
#include "runtime/call_cost.hpp"
#include "runtime/lifetimes.hpp"
#include "runtime/repetition.hpp"

namespace sidelight {
namespace {

/// What is known of one value of the original graph. All but the first three are kept only for roots.
struct Value {
  /// The node that makes it again, in the original's values. Inputs and states have none.
  std::optional<Node> remaker;
  /// The value of the new graph that holds it at present.
  std::optional<ValueId> holder;
  ValueId root = 0;

  std::vector<ValueId> views;
  size_t bytes = 0;
  /// Of its remaker.
  double work = 0;
  /// The node that makes it, and those that read it, in order.
  size_t maker = 0;
  std::vector<size_t> readers;
  /// The roots that its remaker reads, and those whose remakers read it.
  std::vector<ValueId> sources;
  std::vector<ValueId> dependants;
  /// It cannot be dropped while this is above 0.
  int locks = 0;
};

class BudgetWalk {
 public:
  BudgetWalk(const Graph& original, const Backend& backend, size_t budget,
             const WorkspaceSize& workspace_size)
      : original_(original),
        budget_(budget),
        workspace_size_(workspace_size),
        values_(original.types.size()),
        result_(original) {
    result_.nodes.clear();
    const std::vector<ValueId> roots = view_roots(original);
    for (size_t id = 0; id < values_.size(); ++id) {
      values_[id].root = roots[id];
      values_[id].bytes = align_bytes(original.types[id].bytes());
      values_[roots[id]].views.push_back(static_cast<ValueId>(id));
    }
    for (size_t index = 0; index < original.nodes.size(); ++index) {
      note_node(index, backend);
    }
    note_lasting_values();
    // Less than a forward pass, which is what it would take to have a gradient again.
    most_cost_ = spare_work_ / 5;
  }

  std::optional<Graph> run() {
    for (; now_ < original_.nodes.size(); ++now_) {
      if (!add(original_.nodes[now_], /*is_repeated=*/false)) {
        return std::nullopt;
      }
      for (const ValueId root : std::set(held_)) {
        if (!next_read(root, now_ + 1)) {
          drop(root);
        }
      }
    }
    return std::move(result_);
  }

 private:
  Value& root_of(ValueId id) { return values_[values_[id].root]; }

  void note_node(size_t index, const Backend& backend) {
    const Node& node = original_.nodes[index];
    spare_work_ += work_of(node.call);
    for (const ValueId input : node.inputs) {
      root_of(input).readers.push_back(index);
    }
    for (const ValueId output : node.outputs) {
      Value& value = values_[output];
      value.remaker = output == node.outputs[0] ? remaker_of_first_output(node, backend) : node;
      if (value.root != output) {
        continue;
      }
      value.maker = index;
      value.work = work_of(value.remaker->call);
      for (const ValueId input : value.remaker->inputs) {
        value.sources.push_back(values_[input].root);
        root_of(input).dependants.push_back(output);
      }
    }
  }

  void note_lasting_values() {
    for (const auto& [name, use] : original_.states) {
      // States are outside the arena, and a new value is stored over the old one.
      root_of(use.before).bytes = root_of(use.after).bytes = 0;
      hold(use.before, use.before);
      keep_to_the_end(use.before);
    }
    for (const auto& [name, input] : original_.inputs) {
      hold(input, input);
      keep_to_the_end(input);
    }
    for (const ValueId result : original_.results()) {
      keep_to_the_end(result);
    }
  }

  void keep_to_the_end(ValueId id) {
    ++root_of(id).locks;
    root_of(id).readers.push_back(original_.nodes.size());
  }

  std::optional<size_t> next_read(ValueId root, size_t from) const {
    const std::vector<size_t>& readers = values_[root].readers;
    const auto next = std::ranges::lower_bound(readers, from);
    return next == readers.end() ? std::nullopt : std::optional(*next);
  }

  void hold(ValueId id, ValueId holder) {
    Value& value = values_[id];
    if (value.holder) {
      return;
    }
    value.holder = holder;
    if (value.root == id) {
      held_.insert(id);
      held_bytes_ += value.bytes;
    }
  }

  void drop(ValueId root) {
    for (const ValueId view : values_[root].views) {
      values_[view].holder.reset();
    }
    held_.erase(root);
    held_bytes_ -= values_[root].bytes;
  }

  /// Adds the node to the new graph, after whatever it takes to have its inputs and room for its outputs.
  bool add(Node node, bool is_repeated) {
    spare_work_ -= is_repeated ? work_of(node.call) : 0;
    const std::vector<ValueId> inputs = node.inputs;
    const std::vector<ValueId> outputs = node.outputs;
    if (!gather_and_lock(inputs)) {
      return false;
    }
    for (ValueId& input : node.inputs) {
      input = values_[input].holder.value();
    }
    if (!make_room(bytes_to_run(node))) {
      return false;
    }
    if (is_repeated) {
      append_repetition(result_, std::move(node));
    } else {
      result_.nodes.push_back(std::move(node));
    }
    for (size_t output = 0; output < outputs.size(); ++output) {
      hold(outputs[output], result_.nodes.back().outputs[output]);
    }
    for (const ValueId input : inputs) {
      --root_of(input).locks;
    }
    return true;
  }

  /// The oldest first, so that a chain of residuals is remade without holding a branch at each link.
  bool gather_and_lock(std::vector<ValueId> inputs) {
    std::ranges::stable_sort(inputs, {}, [&](ValueId input) { return root_of(input).maker; });
    for (const ValueId input : inputs) {
      ++root_of(input).locks;
      const Value& value = values_[input];
      if (!value.holder && (spare_work_ < 0 || !add(value.remaker.value(), /*is_repeated=*/true))) {
        return false;
      }
    }
    return true;
  }

  size_t bytes_to_run(const Node& node) const {
    if (is_view(node.call)) {
      return 0;
    }
    size_t bytes = align_bytes(workspace_size_(node.call));
    for (const ValueId output : node.outputs) {
      bytes += values_[output].bytes;
    }
    return bytes;
  }

  bool make_room(size_t bytes) {
    while (held_bytes_ + bytes > budget_) {
      const std::optional<ValueId> victim = best_to_drop();
      if (!victim) {
        return false;
      }
      drop(*victim);
    }
    return true;
  }

  std::optional<ValueId> best_to_drop() const {
    std::optional<ValueId> best;
    double least_price = std::numeric_limits<double>::infinity();
    for (const ValueId root : held_) {
      const Value& value = values_[root];
      if (value.locks > 0 || value.bytes < budget_ / least_share) {
        continue;
      }
      const std::optional<size_t> reader = next_read(root, now_);
      if (!reader) {
        return root;
      }
      const double gain = static_cast<double>(value.bytes) * static_cast<double>(*reader - now_ + 1);
      const double too_much = std::min(least_price * gain, most_cost_);
      if (const double cost = cost_of_dropping(root, *reader, too_much); cost < too_much) {
        best = root;
        least_price = cost / gain;
      }
    }
    return best;
  }

  /// The work to make it again for that reader from what will be held then, and to make the dropped values
  /// that would have to wait for it. Stops counting once that is `enough`.
  double cost_of_dropping(ValueId root, size_t reader, double enough) const {
    double cost = values_[root].work;
    std::set<ValueId> seen{root};
    const auto count_along = [&](std::vector<ValueId> Value::* neighbours, const auto& counts) {
      std::vector<ValueId> pending = values_[root].*neighbours;
      while (!pending.empty() && cost < enough) {
        const ValueId id = pending.back();
        pending.pop_back();
        if (const Value& value = values_[id]; counts(id) && seen.insert(id).second) {
          cost += value.work;
          pending.insert(pending.end(), (value.*neighbours).begin(), (value.*neighbours).end());
        }
      }
    };
    count_along(&Value::sources, [&](ValueId id) { return !values_[id].holder || !next_read(id, reader); });
    count_along(&Value::dependants, [&](ValueId id) {
      return values_[id].maker < now_ && !values_[id].holder && next_read(id, now_);
    });
    return cost;
  }

  /// A smaller share of the budget is not worth dropping.
  static constexpr size_t least_share = 4096;

  const Graph& original_;
  size_t budget_;
  const WorkspaceSize& workspace_size_;
  std::vector<Value> values_;
  Graph result_;
  /// The index of the original's next node.
  size_t now_ = 0;
  std::set<ValueId> held_;
  size_t held_bytes_ = 0;
  /// The work that may still be added, and the most that one dropped value may add.
  double spare_work_ = 0;
  double most_cost_ = 0;
};

}  // namespace

std::optional<Graph> recompute_within_budget(const Graph& graph, const Backend& backend, size_t budget,
                                             const WorkspaceSize& workspace_size) {
  return BudgetWalk(graph, backend, budget, workspace_size).run();
}

}  // namespace sidelight
