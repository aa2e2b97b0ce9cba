#pragma once

#include "graph/graph.hpp"
#include "graph/op.hpp"

namespace sidelight {

/// A rule that a plugin has put in place of the ops that made a value.
struct AttachedGradient {
  std::vector<ValueId> inputs;
  sl::GradientRule rule;
  /// Who is to blame for the rule's errors.
  std::string author;
};

/// A weight as base + up * down, with `up` [outputs, rank] and `down` [rank, the rest of the base's axes].
struct LowRankSum {
  Tensor base;
  Tensor down;
  Tensor up;
};

/// Records a graph. Its tensors are the SDK's, so the engine and plugins use the same operations.
class Tracer {
 public:
  /// `real` is the plan's float type.
  explicit Tracer(DType real);
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer();

  DType real() const { return real_; }
  const Graph& graph() const { return graph_; }

  /// A value that is set before each run. Asking for a name again gives the same tensor.
  Tensor input(const std::string& name, const TensorType& type);
  Tensor input(const std::string& name, const Shape& shape) { return input(name, TensorType{real_, shape}); }
  void output(const std::string& name, const Tensor& tensor);

  /// The last value written in this trace, or else the one that the run finds.
  Tensor read_state(const std::string& name, const TensorType& type);
  void write_state(const std::string& name, const TensorType& type, const Tensor& value);

  /// Checks the call and adds its node. Throws InputError with what the op needs and what it got.
  Tensors apply(const std::string& op, const Tensors& inputs, const Attributes& attributes = {});

  /// A linear layer or convolution with the tensor `sum` then applies its parts in turn, so that neither the
  /// sum nor its gradient is ever made.
  void apply_in_parts(const Tensor& sum, const LowRankSum& parts) { low_rank_sums_[value_of(sum)] = parts; }

  /// See sl::custom_gradient.
  Tensor attach_gradient(const Tensor& value, const Tensors& inputs, sl::GradientRule rule,
                         bool is_surrogate);
  /// Null for a value with its op's own rule.
  const AttachedGradient* attached_gradient(ValueId value) const;
  /// From now on a surrogate rule is dropped, so that gradients are true derivatives.
  void ignore_surrogates() { ignores_surrogates_ = true; }
  /// Names the plugin that is being traced.
  std::string author;
  /// Goes in front of the states' names and the nodes' paths, so that two models can share a graph.
  std::string prefix;

  /// The module that new nodes belong to.
  const std::string& path() const { return path_; }
  void set_path(std::string path) { path_ = std::move(path); }
  bool is_in_layer() const { return is_in_layer_; }
  void set_in_layer(bool is_in_layer) { is_in_layer_ = is_in_layer; }

  Tensor tensor(ValueId value) const;
  /// Refuses a tensor of another trace.
  ValueId value_of(const Tensor& tensor) const;
  const TensorType& type_of(const Tensor& tensor) const { return graph_.types[value_of(tensor)]; }

 private:
  ValueId add_value(const TensorType& type);

  DType real_;
  sl_graph handle_;
  Graph graph_;
  std::string path_;
  bool is_in_layer_ = false;
  std::map<ValueId, AttachedGradient> attached_;
  std::map<ValueId, LowRankSum> low_rank_sums_;
  bool ignores_surrogates_ = false;
};

}  // namespace sidelight
