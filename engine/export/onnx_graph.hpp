#pragma once

#include "export/constant_folding.hpp"
#include "export/onnx_model.hpp"
#include "graph/onnx_builder.hpp"
#include "graph/op.hpp"

namespace sidelight {

/// Builds an ONNX model, and knows each traced value's name in it. Feature maps are channels-last in a trace
/// and channels-first in ONNX, so a value may have a name in either layout, and is transposed only when it
/// must be.
class OnnxGraph : private OnnxBuilder {
 public:
  /// `constants` are the values that do not vary.
  OnnxGraph(const TwoTraces& traces, std::map<ValueId, HostTensor> constants, OnnxPort input);

  /// Adds the ONNX nodes for one node of the traces, by its op's rule. Throws InputError for an op that has
  /// no rule, or that mixes the images of a batch.
  void convert(size_t index);
  /// Gives the model the traces' outputs.
  OnnxModel finish();

 private:
  std::string input(size_t index) override;
  bool has_channels_first_input(size_t index) const override;
  std::string channels_first_input(size_t index) override;
  std::string input_shape(size_t index) override { return shape_of(node_->inputs[index], false); }
  std::string output_shape(bool may_guess) override { return shape_of(node_->outputs[0], may_guess); }
  std::string number(double value) override;
  std::string integers(const Integers& values) override;
  OnnxNames add_with_outputs(size_t outputs, const std::string& op, OnnxNames inputs,
                             Attributes attributes) override;

  bool is_constant(ValueId value) const { return constants_.contains(value); }
  bool can_stay_channels_first() const;
  std::string shape_of(ValueId value, bool may_guess);
  std::string plain(ValueId value);
  std::string new_name(const std::string& kind);
  std::string add_constant(const HostTensor& value, const std::string& wanted_name = "");

  const TwoTraces& traces_;
  std::map<ValueId, HostTensor> constants_;
  std::map<ValueId, std::string> state_names_;
  std::map<ValueId, std::string> plain_;
  std::map<ValueId, std::string> channels_first_;
  OnnxModel model_;
  int64_t names_ = 0;
  /// The node that is being converted, and how many of its first inputs are read channels-first.
  const Node* node_ = nullptr;
  size_t channels_first_inputs_ = 0;
};

}  // namespace sidelight
