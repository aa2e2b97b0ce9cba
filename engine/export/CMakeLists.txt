find_package(ONNX REQUIRED)

sidelight_add_layer(export constant_folding.cpp onnx_export.cpp onnx_graph.cpp onnx_ops.cpp
  portable_encoder.cpp)
target_link_libraries(sidelight_export PUBLIC sidelight_eval sidelight_train)

# ONNX brings about ninety libraries, so only `export` opens it.
sidelight_add_module(onnx_writer export onnx onnx_writer.cpp)
target_include_directories(onnx_writer PRIVATE $<TARGET_PROPERTY:sidelight_export,INCLUDE_DIRECTORIES>)
target_link_libraries(onnx_writer PRIVATE sidelight_graph ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
target_compile_definitions(onnx_writer PRIVATE SIDELIGHT_VERSION="${PROJECT_VERSION}")
