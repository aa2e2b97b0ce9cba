#pragma once

#include "graph/graph.hpp"
#include "graph/op.hpp"

namespace sidelight {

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
};

}  // namespace sidelight
