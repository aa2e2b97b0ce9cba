add_executable(loader_bench loader.cpp)
target_link_libraries(loader_bench PRIVATE sidelight_train)
add_dependencies(loader_bench program)

add_executable(knn_bench knn.cpp)
target_link_libraries(knn_bench PRIVATE sidelight_eval)
add_dependencies(knn_bench program)
