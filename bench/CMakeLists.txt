add_executable(loader_bench loader.cpp)
target_link_libraries(loader_bench PRIVATE sidelight_engine)
add_dependencies(loader_bench program)

# It is installed with the program, so that speed.py has all of its rows there.
add_executable(knn_bench knn.cpp)
target_link_libraries(knn_bench PRIVATE libsidelight sidelight_eval)
add_dependencies(program knn_bench)
