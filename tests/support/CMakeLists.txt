sidelight_add_layer(support computation.cpp scratch.cpp tiny_project.cpp)
# Some tests need OpenMP, and all share a precompiled header.
target_link_libraries(sidelight_support PUBLIC sidelight_data Catch2::Catch2 OpenMP::OpenMP_CXX)
