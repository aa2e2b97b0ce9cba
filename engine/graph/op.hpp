// The definition of an op: all that the engine knows about it. Its kernels are in the backends.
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

/// Gives nothing for a call that mixes rows in any other way.
using RowRule = std::function<std::optional<RowUse>(const OpCall&)>;

/// How a call treats each token of a sequence alone, so that tokens which nothing reads can be left out.
struct TokenUse {
  /// The inputs that have a row for each token. The others are the same for all tokens of a sequence.
  std::vector<size_t> inputs{0};
  /// The outputs that have a row for each token. The others are sums over the tokens.
  std::vector<size_t> outputs{0};
  /// A token for which all of these inputs are zero gives zeros. Empty if there are no such inputs.
  std::vector<size_t> factors;
};

/// Which of an op's tensors a plan in bf16 stores so (runtime/precision.hpp).
struct Precision {
  /// The type of the large outputs. All but the first two give way if the readers agree on a type.
  enum class Storage {
    always_bf16,
    always_f32,
    usually_bf16,
    usually_f32,
    like_first_input,
    like_second_input,
    /// bf16 unless an input of the output's size is f32.
    like_widest_input,
  };

  Storage storage = Storage::always_f32;
  /// The inputs that must be bf16.
  std::vector<size_t> operands;
  /// The other outputs are statistics, indices or gradients of parameters, and never bf16.
  std::vector<size_t> large_outputs{0};
  /// Whether inputs are added or moved into the output, so that they must be f32 if it must.
  bool passes_inputs_on = false;
  /// Most rules apply only inside an encoder or a layer.
  bool applies_outside_layers = false;
};

/// Ops of a family have their tensors in the same roles. The cost of a call follows from that, and so does
/// the small call that checks it (verify/miniature.hpp).
enum class OpFamily {
  other,
  elementwise,
  /// Works along the attribute `axis`, or else the last axis, and treats the other axes alike.
  along_axis,
  /// Takes or places a range of the attribute `axis`.
  slicing,
  gather,
  scatter,
  permutation,
  sum,
  /// Reads any number of parameters and takes norms over them.
  over_parameters,
  /// Element-wise, on each of any number of tensors.
  over_tensors,
  channel_norm,
  row_norm,
  pooling,
  augmentation,
  product,
  convolution,
  attention,
};

/// Whether an op is its family's forward pass or one of its gradients.
enum class OpPass { forward, gradient, weight_gradient };

class OnnxBuilder;
using OnnxNames = std::vector<std::string>;

struct OnnxRule {
  /// Feature maps are channels-last in a trace, and channels-first in ONNX.
  enum class Layout {
    as_traced,
    /// Of the first input and of the output.
    channels_first,
    /// Whichever the inputs already have.
    either
  };

  /// Adds the call's nodes and returns the names of its outputs. Without it, the op cannot be exported.
  std::function<OnnxNames(const OpCall&, OnnxBuilder&)> write;
  Layout layout = Layout::as_traced;
};

/// A call that is small enough for finite differences. The tests and `gpu-check` run it on random numbers.
struct OpExample {
  /// Tells the examples of one op apart.
  const char* name;
  std::vector<Shape> shapes;
  Attributes attributes;
};

struct OpDefinition {
  static constexpr size_t any_number = SIZE_MAX;

  OpFamily family = OpFamily::other;
  OpPass pass = OpPass::forward;

  // How it is traced.

  size_t inputs = 1;
  /// Inputs that need not be floats. Shape rules check these themselves.
  std::vector<size_t> untyped_inputs;
  /// Every attribute, with a default that also fixes its type.
  Attributes attributes;
  /// The types of the outputs, given the plan's float type. Refuses wrong inputs with need(). An op without
  /// this rule cannot be traced: only a plan brings it in.
  std::vector<TensorType> (*infer)(const OpCall&, DType real) = nullptr;
  /// A gradient for each input, or an undefined tensor where none flows. Unused ones are pruned.
  /// Without a rule, differentiating the op is an error.
  Tensors (*gradient)(const Backward&) = nullptr;

  // How it is planned. The defaults are safe for any op.

  /// The output is the input's memory, so no kernel runs.
  bool is_view = false;
  std::vector<InPlace> (*in_place)(const OpCall&) = nullptr;
  /// Without a rule, the op mixes rows.
  RowRule rows;
  std::optional<TokenUse> (*tokens)(const OpCall&) = nullptr;
  /// Whether it may run on each rank's term of a sum, before the terms are added.
  bool commutes_with_sums = false;
  /// Whether its output may be dropped and made again later, to save memory.
  bool is_cheap = false;
  /// An op that makes the first output again, with the same bits. It takes the other outputs after the first
  /// three inputs.
  const char* remade_by = nullptr;
  Precision precision;

  OnnxRule onnx;

  // How it is checked.

  /// For an op that only plans hold: the same results from traced ops.
  Tensors (*unfused)(const Tensors& inputs, const OpCall&) = nullptr;
  /// Turns random numbers into inputs that the op is defined for.
  void (*make_valid)(Tensors& inputs, const Attributes&) = nullptr;
  /// They also check the ops of its gradient.
  std::vector<OpExample> examples;

  bool is_traced() const { return infer != nullptr; }
};

using OpTable = std::map<std::string, OpDefinition>;

const OpTable& op_table();
/// Throws Error for an op that has no definition.
const OpDefinition& definition_of(const OpCall& call);
inline OpFamily family_of(const OpCall& call) {
  return definition_of(call).family;
}
inline bool is_view(const OpCall& call) {
  return definition_of(call).is_view;
}
std::vector<InPlace> in_place_pairs(const OpCall& call);
/// Whether it is a matrix product, a convolution or attention.
bool has_products(const OpCall& call);
bool is_normalisation(const OpCall& call);

/// For shape rules. `requirement` continues "OP needs ...".
template <typename... Args>
void need(bool holds, fmt::format_string<Args...> requirement, Args&&... args) {
  if (!holds) {
    throw InputError(requirement, std::forward<Args>(args)...);
  }
}

}  // namespace sidelight
