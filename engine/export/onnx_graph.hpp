#pragma once

#include "export/constant_folding.hpp"
#include "export/onnx_model.hpp"

namespace sidelight {

/// Builds an ONNX model, and knows each traced value's name in it. Feature maps are channels-last in a trace
/// and channels-first in ONNX, so a value may have a name in either layout, and is transposed only when it
/// must be.
class OnnxGraph {
 public:
  /// `constants` are the values that do not vary.
  OnnxGraph(const TwoTraces& traces, std::map<ValueId, HostTensor> constants, OnnxPort input);

  /// Adds a node, and returns the name of its one output.
  std::string add(const std::string& op, std::vector<std::string> inputs, Attributes attributes = {});
  std::vector<std::string> add_with_outputs(size_t outputs, const std::string& op,
                                            std::vector<std::string> inputs, Attributes attributes = {});
  std::string number(double value);
  std::string integers(const Integers& values);
  /// The shape of a value at the batch size of the moment. With `may_guess`, one size may be -1.
  std::string shape_of(ValueId value, bool may_guess = false);

  std::string plain(ValueId value);
  /// A constant gets leading axes of size 1 first, as in broadcasting.
  std::string channels_first(ValueId value);
  bool is_constant(ValueId value) const { return constants_.contains(value); }
  bool has_channels_first(ValueId value) const {
    return channels_first_.contains(value) && !is_constant(value);
  }
  void set_plain(ValueId value, std::string name) { plain_[value] = std::move(name); }
  void set_channels_first(ValueId value, std::string name) { channels_first_[value] = std::move(name); }

  /// What the names of new nodes start with.
  void set_path(std::string path) { path_ = std::move(path); }

  /// Gives it the traces' outputs.
  OnnxModel finish();

 private:
  std::string new_name(const std::string& kind);
  std::string add_constant(const HostTensor& value, const std::string& wanted_name = "");

  const TwoTraces& traces_;
  std::map<ValueId, HostTensor> constants_;
  std::map<ValueId, std::string> state_names_;
  std::map<ValueId, std::string> plain_;
  std::map<ValueId, std::string> channels_first_;
  OnnxModel model_;
  std::string path_;
  int64_t names_ = 0;
};

/// Adds the ONNX nodes for one traced op. `other` is the same op at the other batch size. Throws InputError
/// for an op that ONNX lacks, or that mixes the images of a batch.
void convert_op(const Node& node, const Node& other, OnnxGraph& graph);

}  // namespace sidelight
