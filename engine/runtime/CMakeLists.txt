sidelight_add_layer(runtime
  executor.cpp graph_editor.cpp host_backend.cpp load_backend.cpp memory_plan.cpp plan.cpp precision.cpp
  rewrite.cpp state_store.cpp)
target_link_libraries(sidelight_runtime PUBLIC sidelight_graph)
