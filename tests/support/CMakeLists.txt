add_library(sidelight_support STATIC computation.cpp scratch.cpp tiny_project.cpp)
target_include_directories(sidelight_support PUBLIC ..)
target_link_libraries(sidelight_support PUBLIC sidelight_engine Catch2::Catch2)
