sidelight_add_cpu_library(sidelight_cpu_conv
  conv.cpp depthwise.cpp direct.cpp joined.cpp
  winograd/transforms.cpp winograd/weight_panels.cpp winograd/winograd.cpp)
target_link_libraries(sidelight_cpu_conv PUBLIC sidelight_cpu_product)
