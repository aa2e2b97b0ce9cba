sidelight_add_cpu_library(sidelight_cpu_augment augment.cpp blur.cpp colour.cpp output.cpp resize.cpp)
target_link_libraries(sidelight_cpu_augment PUBLIC sidelight_cpu_cast)
