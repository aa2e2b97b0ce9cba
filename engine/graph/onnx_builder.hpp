#pragma once

#include <string>
#include <vector>

#include "graph/types.hpp"

namespace sidelight {

/// What an op's ONNX rule writes one call with. Each string is the name of a value in the ONNX model.
class OnnxBuilder {
 public:
  virtual ~OnnxBuilder() = default;

  /// An input of the call, in the layout that the rule asks for.
  virtual std::string input(size_t index) = 0;
  /// Whether the model already holds that input channels-first.
  virtual bool has_channels_first_input(size_t index) const = 0;
  virtual std::string channels_first_input(size_t index) = 0;
  /// Shapes follow the batch that the model is given. With `may_guess`, one size may be -1.
  virtual std::string input_shape(size_t index) = 0;
  virtual std::string output_shape(bool may_guess) = 0;

  virtual std::string number(double value) = 0;
  virtual std::string integers(const Integers& values) = 0;
  virtual std::vector<std::string> add_with_outputs(size_t outputs, const std::string& op,
                                                    std::vector<std::string> inputs,
                                                    Attributes attributes) = 0;
  /// Adds a node that has one output.
  std::string add(const std::string& op, const std::vector<std::string>& inputs,
                  const Attributes& attributes = {}) {
    return add_with_outputs(1, op, inputs, attributes)[0];
  }
};

}  // namespace sidelight
