// The definition of an op: its shape rule and its gradient. Kernels live in the backends.
#pragma once

#include <sidelight/gradients.hpp>
#include <sidelight/ops.hpp>

#include <functional>
#include <map>
#include <optional>

#include "base/error.hpp"
#include "graph/types.hpp"

namespace sidelight {

using sl::Tensor;
using sl::Tensors;
using sl::detail::apply_op;

/// What a gradient rule is given. Only an op's first output is differentiated; any others are constants.
struct Backward {
  OpCall call;
  Tensors inputs;
  Tensors outputs;
  Tensor gradient;
};

/// A kernel gives the right result even if this output is stored over this input.
struct InPlace {
  size_t output;
  size_t input;
};

/// How a call can be divided along the first axis: by giving each part some rows of these inputs, and the
/// whole of the others.
struct RowUse {
  enum class Output {
    /// Each row depends only on the same row of those inputs.
    rows,
    /// The parts' results add up to the whole.
    summed,
    /// The kernel joins the parts' statistics itself, when it has the attribute `ranks`.
    joined,
  };

  std::vector<size_t> inputs;
  std::vector<Output> outputs{Output::rows};
};

/// Nothing for a call that mixes rows in any other way.
using RowRule = std::function<std::optional<RowUse>(const OpCall&)>;

struct OpDefinition {
  static constexpr size_t any_number = SIZE_MAX;

  size_t inputs = 1;
  /// Every attribute, with a default that also fixes its type.
  Attributes attributes;
  /// The types of the outputs, given the plan's float type. Refuses wrong inputs with need().
  std::function<std::vector<TensorType>(const OpCall&, DType real)> infer;
  /// A gradient for each input, or an undefined tensor where none flows. Unused ones are pruned.
  /// Without a rule, differentiating the op is an error.
  std::function<Tensors(const Backward&)> gradient;
  std::function<std::vector<InPlace>(const OpCall&)> in_place;
  /// Without a rule, the op mixes rows.
  RowRule rows;
  /// The output is the input's memory, so no kernel runs.
  bool is_view = false;
  /// Inputs that are not floats. Shape rules check these themselves.
  std::vector<size_t> untyped_inputs;
};

using OpTable = std::map<std::string, OpDefinition>;

/// The ops that a trace may apply.
const OpTable& op_table();

/// For shape rules. `requirement` continues "OP needs ...".
template <typename... Args>
void need(bool holds, fmt::format_string<Args...> requirement, Args&&... args) {
  if (!holds) {
    throw InputError(requirement, std::forward<Args>(args)...);
  }
}

/// The attribute `axis`, which the first input must have.
int64_t checked_axis(const OpCall& call);
/// The shape rule of an op whose output is like its first input.
std::vector<TensorType> like_first_input(const OpCall& call, DType real);
/// The in-place rule of an op that reads each element only to make the same element of its first output.
std::vector<InPlace> over_any_equal_input(const OpCall& call);
/// The row rule of an op that treats each row of its output alike, with inputs that may be broadcast.
std::optional<RowUse> row_by_row(const OpCall& call);
/// The same, unless the attribute `axis` is the first.
std::optional<RowUse> unless_along_rows(const OpCall& call);
/// The same, for an op along the last axis, unless that is the first.
std::optional<RowUse> unless_one_axis(const OpCall& call);
/// A row rule that holds for every call.
RowRule always(RowUse use);
/// Undoes broadcasting, by summing over the axes that it added or stretched.
Tensor sum_to_shape(const Tensor& x, const Shape& shape);

// One for each file in ops/.
void define_elementwise_ops(OpTable& ops);
void define_layout_ops(OpTable& ops);
void define_index_ops(OpTable& ops);
void define_reduction_ops(OpTable& ops);
void define_matrix_ops(OpTable& ops);
void define_image_ops(OpTable& ops);
void define_normalization_ops(OpTable& ops);
void define_attention_ops(OpTable& ops);
void define_update_ops(OpTable& ops);

}  // namespace sidelight
