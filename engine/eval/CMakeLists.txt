sidelight_add_layer(eval evaluate.cpp features.cpp knn.cpp linear_probe.cpp metrics.cpp)
target_link_libraries(sidelight_eval PUBLIC sidelight_experiment)
