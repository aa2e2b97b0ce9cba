sidelight_add_layer(graph
  autograd.cpp graph_table.cpp host_tensor.cpp op.cpp tracer.cpp types.cpp
  ops/attention.cpp ops/elementwise.cpp ops/image.cpp ops/index.cpp ops/layout.cpp ops/matrix.cpp
  ops/normalization.cpp ops/reduction.cpp ops/update.cpp)
target_link_libraries(sidelight_graph PUBLIC sidelight_base sidelight_sdk)
