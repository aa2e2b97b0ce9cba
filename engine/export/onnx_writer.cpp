#include <onnx/checker.h>
#include <onnx/onnx_pb.h>

#include "export/onnx_model.hpp"

namespace sidelight {
namespace {

void describe_port(const OnnxPort& port, onnx::ValueInfoProto& info) {
  info.set_name(port.name);
  onnx::TypeProto::Tensor& type = *info.mutable_type()->mutable_tensor_type();
  type.set_elem_type(onnx::TensorProto::FLOAT);
  type.mutable_shape()->add_dim()->set_dim_param("batch");
  for (const int64_t size : port.sizes) {
    type.mutable_shape()->add_dim()->set_dim_value(size);
  }
}

void describe_attribute(const sl::Value& value, onnx::AttributeProto& attribute) {
  switch (value.kind()) {
    case SL_INTEGER:
      attribute.set_type(onnx::AttributeProto::INT);
      attribute.set_i(value.as<int64_t>());
      break;
    case SL_NUMBER:
      attribute.set_type(onnx::AttributeProto::FLOAT);
      attribute.set_f(static_cast<float>(value.as<double>()));
      break;
    case SL_TEXT:
      attribute.set_type(onnx::AttributeProto::STRING);
      attribute.set_s(value.as<std::string>());
      break;
    default:
      attribute.set_type(onnx::AttributeProto::INTS);
      attribute.mutable_ints()->Add(value.as<Integers>().begin(), value.as<Integers>().end());
  }
}

void describe_graph(const OnnxModel& model, onnx::GraphProto& graph) {
  graph.set_name("encoder");
  describe_port(model.input, *graph.add_input());
  for (const OnnxPort& output : model.outputs) {
    describe_port(output, *graph.add_output());
  }
  for (const auto& [name, value] : model.constants) {
    onnx::TensorProto& tensor = *graph.add_initializer();
    tensor.set_name(name);
    tensor.set_data_type(value.type().dtype == DType::i64 ? onnx::TensorProto::INT64
                                                          : onnx::TensorProto::FLOAT);
    tensor.mutable_dims()->Add(value.shape().begin(), value.shape().end());
    tensor.set_raw_data(std::string(value.bytes()));
  }
  for (const OnnxNode& given : model.nodes) {
    onnx::NodeProto& node = *graph.add_node();
    node.set_op_type(given.op);
    node.set_name(given.outputs[0]);
    node.mutable_input()->Add(given.inputs.begin(), given.inputs.end());
    node.mutable_output()->Add(given.outputs.begin(), given.outputs.end());
    for (const auto& [name, value] : given.attributes) {
      onnx::AttributeProto& attribute = *node.add_attribute();
      attribute.set_name(name);
      describe_attribute(value, attribute);
    }
  }
}

}  // namespace
}  // namespace sidelight

extern "C" __attribute__((visibility("default"))) bool sidelight_onnx(const sidelight::OnnxModel& model,
                                                                      std::string& bytes) {
  // That of the opset, so that old runtimes read the file.
  constexpr int64_t file_version = 8;
  try {
    onnx::ModelProto file;
    file.set_ir_version(file_version);
    file.set_producer_name("Sidelight");
    file.set_producer_version(SIDELIGHT_VERSION);
    file.add_opset_import()->set_version(sidelight::onnx_opset);
    for (const auto& [key, value] : model.metadata) {
      onnx::StringStringEntryProto& entry = *file.add_metadata_props();
      entry.set_key(key);
      entry.set_value(value);
    }
    sidelight::describe_graph(model, *file.mutable_graph());
    onnx::checker::check_model(file);
    return file.SerializeToString(&bytes);
  } catch (const std::exception& error) {
    bytes = error.what();
    return false;
  }
}
