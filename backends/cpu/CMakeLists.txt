find_package(dnnl 3 REQUIRED)
find_package(hwy REQUIRED)

# A file of Highway's loops includes itself once an instruction set, so it must be compiled alone.
set(CMAKE_UNITY_BUILD OFF)

# What every part of this backend is built with. Highway compiles each hot loop once an instruction set
# and picks one at run time; the sets left out would add build time and no speed.
add_library(sidelight_cpu_settings INTERFACE)
target_link_libraries(sidelight_cpu_settings INTERFACE sidelight_backend DNNL::dnnl hwy::hwy OpenMP::OpenMP_CXX)
target_include_directories(sidelight_cpu_settings INTERFACE ..)
# AVX3_ZEN4 is AVX-512 with bf16 dot products, which only a library with the property BF16_PRODUCTS uses.
set(unless_bf16_products "$<$<NOT:$<BOOL:$<TARGET_PROPERTY:BF16_PRODUCTS>>>:HWY_AVX3_ZEN4|>")
target_compile_definitions(sidelight_cpu_settings INTERFACE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|${unless_bf16_products}HWY_AVX3_SPR|HWY_AVX10_2|HWY_ALL_SVE)")
target_compile_options(sidelight_cpu_settings INTERFACE -fno-math-errno -fno-trapping-math)

add_library(sidelight_cpu_panel_product STATIC panel_product.cpp)
target_link_libraries(sidelight_cpu_panel_product PUBLIC sidelight_cpu_settings)
set_target_properties(sidelight_cpu_panel_product PROPERTIES BF16_PRODUCTS ON)

add_library(sidelight_cpu_cast STATIC cast.cpp)
target_link_libraries(sidelight_cpu_cast PUBLIC sidelight_cpu_settings)

add_subdirectory(conv)
add_subdirectory(augment)

add_library(sidelight_cpu_kernels STATIC
  attention/attention.cpp attention/row_loops.cpp attention/score_loops.cpp channel_loops.cpp elementwise.cpp
  gelu.cpp index.cpp layer_norm.cpp layout.cpp log_determinant.cpp normalization.cpp pooling.cpp reduction.cpp
  product/block_loops.cpp product/blocked_product.cpp product/product.cpp product/streamed_product.cpp product/tiles.cpp
  softmax.cpp top_k.cpp update.cpp update_loops.cpp)
target_link_libraries(sidelight_cpu_kernels PUBLIC sidelight_cpu_settings sidelight_cpu_cast sidelight_cpu_panel_product
  hwy::hwy_contrib)

sidelight_add_backend(cpu backend.cpp)
target_link_libraries(backend_cpu PRIVATE sidelight_cpu_kernels sidelight_cpu_conv sidelight_cpu_augment)
