sidelight_add_layer(runtime
  call_cost.cpp executor.cpp graph_editor.cpp host_backend.cpp host_memory.cpp idle_biases.cpp launcher.cpp
  lifetimes.cpp load_backend.cpp memory_budget.cpp memory_plan.cpp node_order.cpp plan.cpp precision.cpp
  recompute.cpp repetition.cpp rewrite.cpp shared_weights.cpp split_rows.cpp state_store.cpp switches.cpp
  unread_rows.cpp)
target_link_libraries(sidelight_runtime PUBLIC sidelight_graph)
