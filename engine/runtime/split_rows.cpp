#include "runtime/split_rows.hpp"

#include <algorithm>

#include "graph/op.hpp"
#include "runtime/rewrite.hpp"

namespace sidelight {
namespace {

using Output = RowUse::Output;

/// The forms in which a rank has a value of the whole graph.
struct Forms {
  std::optional<ValueId> whole;
  /// A term of the sum over ranks that is the value.
  std::optional<ValueId> summand;
  /// The rank's own rows, by block size. The ranks take turns at blocks of that many rows. A block is one
  /// image, so it has 1 row at first, and more once the images are flattened into tokens.
  std::map<int64_t, ValueId> rows;
  /// The block size in which its node made it, or 0 if the node made another form.
  int64_t block = 0;
};

/// A way to run a node on a rank's own rows.
struct Division {
  RowUse use;
  int64_t input_block;
  int64_t output_block;
};

int64_t row_elements(const TensorType& type) {
  return type.elements() / type.shape[0];
}

bool cuts_or_joins_rows(const OpCall& call) {
  return family_of(call) == OpFamily::slicing && call.integer("axis") == 0;
}

class Splitter {
 public:
  Splitter(const Graph& whole, int64_t ranks, bool are_parts)
      : source_(whole),
        ranks_(ranks),
        are_parts_(are_parts),
        forms_(whole.types.size()),
        producers_(whole.types.size()) {}

  Graph split(const std::set<std::string>& inputs) {
    rank_ = result_.inputs[are_parts_ ? part_input : rank_input] = add_value({DType::i64, {1, 1, 1}});
    for (const auto& [name, value] : source_.inputs) {
      forms_[value].block = inputs.contains(name) ? 1 : 0;
      if (inputs.contains(name) && !are_parts_) {
        result_.inputs[name] = forms_[value].rows[1] = add_value(share_of(source_.types[value]));
      } else {
        forms_[value].whole = result_.inputs[name] = add_value(source_.types[value]);
      }
    }
    for (const auto& [name, use] : source_.states) {
      forms_[use.before].whole = add_value(source_.types[use.before]);
    }
    for (const Node& node : source_.nodes) {
      path_ = node.path;
      producers_[node.outputs[0]] = &node;
      add(node);
    }
    for (const auto& [name, value] : source_.outputs) {
      result_.outputs[name] = whole(value);
    }
    for (const auto& [name, use] : source_.states) {
      result_.states[name] = {whole(use.before), whole(use.after)};
    }
    return std::move(result_);
  }

 private:
  // Deciding.

  bool divides(const TensorType& type, int64_t block) const {
    return type.rank() > 0 && type.shape[0] % (block * ranks_) == 0;
  }

  /// For the ops that renumber rows: whether each row stays with its rank.
  std::optional<Division> divide_renumbering(const OpCall& call, int64_t block) const {
    Division division{{.inputs = {0}}, block, block};
    if (call.op == "reshape") {
      const int64_t elements = block * row_elements(call.inputs[0]);
      if (call.outputs[0].rank() == 0 || elements % row_elements(call.outputs[0]) != 0) {
        return std::nullopt;
      }
      division.output_block = elements / row_elements(call.outputs[0]);
    } else if (call.op == "concat") {
      for (size_t input = 1; input < call.inputs.size(); ++input) {
        division.use.inputs.push_back(input);
      }
    } else if (call.integer("step") != 1 || call.integer("start") % (block * ranks_) != 0) {
      return std::nullopt;
    }
    return division;
  }

  std::optional<Division> divide(const Node& node, int64_t block) const {
    const OpCall& call = node.call;
    std::optional<Division> division;
    if (call.op == "reshape" || cuts_or_joins_rows(call)) {
      division = divides(call.inputs[0], block) ? divide_renumbering(call, block) : std::nullopt;
    } else if (const RowRule& rule = definition_of(call).rows; rule && rule(call)) {
      division = {*rule(call), block, block};
    }
    if (!division || !is_float(call.outputs[0].dtype) ||
        (are_parts_ && std::ranges::count(division->use.outputs, Output::joined) > 0)) {
      return std::nullopt;
    }
    const bool is_even =
        std::ranges::all_of(division->use.inputs,
                            [&](size_t input) { return divides(call.inputs[input], block); }) &&
        (division->use.outputs[0] != Output::rows || divides(call.outputs[0], division->output_block));
    return is_even ? division : std::nullopt;
  }

  /// A method's D x D correlation is far larger than the embeddings that it is made from.
  static bool is_cheaper_gathered(const Node& node, const Division& division) {
    return division.use.outputs[0] == Output::summed && !node.is_in_layer &&
           node.call.outputs[0].elements() > node.call.inputs[0].elements();
  }

  std::optional<Division> choose_division(const Node& node) const {
    for (size_t input = 0; input < node.inputs.size(); ++input) {
      // Convolutions are the bulk of the work, so they are divided again after a method has shuffled images.
      const bool is_image = node.call.op == "conv2d" && input == 0;
      const int64_t block = std::max<int64_t>(forms_[node.inputs[input]].block, is_image ? 1 : 0);
      const std::optional<Division> division = block > 0 ? divide(node, block) : std::nullopt;
      if (division && std::ranges::count(division->use.inputs, input) > 0 &&
          !is_cheaper_gathered(node, *division)) {
        return division;
      }
    }
    return std::nullopt;
  }

  /// Such a node runs before the sum over ranks, so that several views' gradients are sent as one.
  bool passes_summands_on(const Node& node) const {
    const auto is_summand = [&](ValueId input) { return forms_[input].summand && !forms_[input].whole; };
    return definition_of(node.call).commutes_with_sums && std::ranges::all_of(node.inputs, is_summand);
  }

  // Building.

  ValueId add_value(const TensorType& type) {
    result_.types.push_back(type);
    return std::ssize(result_.types) - 1;
  }

  TensorType share_of(TensorType type) const {
    type.shape[0] /= ranks_;
    return type;
  }

  /// Gives the node those inputs, and outputs of its call's types.
  std::vector<ValueId> append(Node node, const std::vector<ValueId>& inputs) {
    node.inputs = inputs;
    node.call.inputs.resize(inputs.size());
    std::ranges::transform(inputs, node.call.inputs.begin(),
                           [&](ValueId input) { return result_.types[input]; });
    node.outputs.clear();
    for (const TensorType& type : node.call.outputs) {
      node.outputs.push_back(add_value(type));
    }
    result_.nodes.push_back(std::move(node));
    return result_.nodes.back().outputs;
  }

  ValueId apply(const std::string& op, Attributes attributes, const std::vector<ValueId>& inputs,
                const Shape& shape) {
    const TensorType output{result_.types[inputs[0]].dtype, shape};
    return append({.call = {op, std::move(attributes), {}, {output}}, .path = path_}, inputs)[0];
  }

  ValueId reshaped(ValueId value, const Shape& shape) {
    return apply("reshape", {{"shape", shape}}, {value}, shape);
  }

  std::vector<ValueId> all_reduce(const std::vector<ValueId>& summands) {
    Node node{.call = {.op = are_parts_ ? sum_of_parts : "all_reduce"}, .path = path_};
    for (const ValueId summand : summands) {
      node.call.outputs.push_back(result_.types[summand]);
    }
    return append(node, summands);
  }

  /// [turn, rank, a block's elements], with that many ranks.
  Shape by_turns(ValueId value, int64_t block, int64_t ranks) const {
    const TensorType& type = source_.types[value];
    return {type.shape[0] / (block * ranks_), ranks, block * row_elements(type)};
  }

  /// One collective for all the summands among the values.
  void sum_over_ranks(const std::vector<ValueId>& values) {
    std::vector<ValueId> pending;
    std::vector<ValueId> summands;
    for (const ValueId value : values) {
      if (forms_[value].summand && !forms_[value].whole && std::ranges::count(pending, value) == 0) {
        pending.push_back(value);
        summands.push_back(*forms_[value].summand);
      }
    }
    const std::vector<ValueId> sums = pending.empty() ? pending : all_reduce(summands);
    for (size_t index = 0; index < pending.size(); ++index) {
      forms_[pending[index]].whole = sums[index];
    }
  }

  ValueId whole(ValueId value) {
    sum_over_ranks({value});
    Forms& forms = forms_[value];
    if (!forms.whole) {
      const ValueId own = reshaped(forms.rows.at(forms.block), by_turns(value, forms.block, 1));
      const ValueId among_zeros = apply("scatter_add", {{"axis", 1}, {"size", ranks_}}, {own, rank_},
                                        by_turns(value, forms.block, ranks_));
      forms.whole = reshaped(all_reduce({among_zeros})[0], source_.types[value].shape);
    }
    return *forms.whole;
  }

  /// A value such as a broadcast can be made for the rank's rows alone, which saves memory.
  std::optional<Division> way_to_remake(ValueId value, int64_t block) const {
    const Node* node = producers_[value];
    if (node == nullptr || forms_[value].block > 0 || forms_[value].summand || node->outputs.size() > 1) {
      return std::nullopt;
    }
    const std::optional<Division> division = divide(*node, block);
    return division && division->use.outputs[0] == Output::rows && division->output_block == block
               ? division
               : std::nullopt;
  }

  ValueId own_rows(ValueId value, int64_t block) {
    std::map<int64_t, ValueId>& known = forms_[value].rows;
    if (known.contains(block)) {
      return known.at(block);
    }
    if (const std::optional<Division> division = way_to_remake(value, block)) {
      return known[block] = append_divided(*producers_[value], *division)[0];
    }
    const ValueId turns = reshaped(whole(value), by_turns(value, block, ranks_));
    const ValueId own = apply("gather", {{"axis", 1}}, {turns, rank_}, by_turns(value, block, 1));
    return known[block] = reshaped(own, share_of(source_.types[value]).shape);
  }

  void rewrite_for_share(OpCall& call, const RowUse& use) const {
    for (size_t output = 0; output < call.outputs.size(); ++output) {
      if (use.outputs[output] == Output::rows) {
        call.outputs[output] = share_of(call.outputs[output]);
      } else if (use.outputs[output] == Output::joined) {
        call.attributes.insert_or_assign("ranks", ranks_);
      }
    }
    if (call.attributes.contains("shape")) {
      call.attributes.at("shape") = call.outputs[0].shape;
    }
    for (const char* name : {"start", "stop", "size"}) {
      if (cuts_or_joins_rows(call) && call.attributes.contains(name)) {
        call.attributes.at(name) = call.integer(name) / ranks_;
      }
    }
  }

  std::vector<ValueId> append_divided(Node node, const Division& division) {
    std::vector<ValueId> inputs = node.inputs;
    for (size_t input = 0; input < inputs.size(); ++input) {
      const bool is_divided = std::ranges::count(division.use.inputs, input) > 0;
      inputs[input] = is_divided ? own_rows(inputs[input], division.input_block) : whole(inputs[input]);
    }
    rewrite_for_share(node.call, division.use);
    return append(std::move(node), inputs);
  }

  void add_divided(const Node& node, const Division& division) {
    const std::vector<ValueId> outputs = append_divided(node, division);
    for (size_t output = 0; output < outputs.size(); ++output) {
      Forms& forms = forms_[node.outputs[output]];
      if (division.use.outputs[output] == Output::rows) {
        forms.block = division.output_block;
        forms.rows[forms.block] = outputs[output];
      } else {
        (division.use.outputs[output] == Output::summed ? forms.summand : forms.whole) = outputs[output];
      }
    }
  }

  void add(const Node& node) {
    std::vector<ValueId> inputs = node.inputs;
    if (const std::optional<Division> division = choose_division(node)) {
      add_divided(node, *division);
    } else if (passes_summands_on(node)) {
      std::ranges::transform(inputs, inputs.begin(), [&](ValueId input) { return *forms_[input].summand; });
      forms_[node.outputs[0]].summand = append(node, inputs)[0];
    } else {
      sum_over_ranks(inputs);
      std::ranges::transform(inputs, inputs.begin(), [&](ValueId input) { return whole(input); });
      const std::vector<ValueId> outputs = append(node, inputs);
      for (size_t output = 0; output < outputs.size(); ++output) {
        forms_[node.outputs[output]].whole = outputs[output];
      }
    }
  }

  const Graph& source_;
  int64_t ranks_;
  /// The ranks are parts that run in turn.
  bool are_parts_;
  /// These two are indexed by the values of the whole graph.
  std::vector<Forms> forms_;
  std::vector<const Node*> producers_;
  Graph result_;
  ValueId rank_ = 0;
  std::string path_;
};

}  // namespace

Graph split_rows(const Graph& whole, const std::set<std::string>& inputs, int64_t ranks) {
  Graph pruned = whole;
  prune(pruned);
  return Splitter(pruned, ranks, /*are_parts=*/false).split(inputs);
}

Graph split_into_parts(const Graph& whole, const std::set<std::string>& inputs, int64_t parts) {
  Graph pruned = whole;
  prune(pruned);
  return Splitter(pruned, parts, /*are_parts=*/true).split(inputs);
}

bool is_collective(const OpCall& call) {
  return call.op == "all_reduce" || call.attributes.contains("ranks");
}

}  // namespace sidelight
