sidelight_add_layer(support computation.cpp scratch.cpp tiny_project.cpp)
target_link_libraries(sidelight_support PUBLIC sidelight_data Catch2::Catch2 )
