// An ONNX model as plain data, which the module onnx.so turns into a file.
#pragma once

#include "graph/host_tensor.hpp"

namespace sidelight {

/// The first with LayerNormalization.
constexpr int64_t onnx_opset = 17;

struct OnnxNode {
  std::string op;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  /// Integers, numbers, texts and lists of integers.
  Attributes attributes;
};

/// Float32, with a free batch axis in front of these.
struct OnnxPort {
  std::string name;
  Shape sizes;
};

struct OnnxModel {
  OnnxPort input;
  std::vector<OnnxPort> outputs;
  std::vector<OnnxNode> nodes;
  /// f32 or i64.
  NamedTensors constants;
  std::map<std::string, std::string> metadata;
};

/// The type of `sidelight_onnx`, the one function that the module exports. It checks the model, and fills
/// `bytes` with the file's or, if it returns false, with what is wrong.
using OnnxEntryPoint = bool(const OnnxModel& model, std::string& bytes);

}  // namespace sidelight
