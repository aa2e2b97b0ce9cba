find_package(dnnl 3 REQUIRED)
find_package(hwy REQUIRED)

# Highway includes the whole translation unit once for each instruction set, so each folder's files that use it
# are a batch of their own.
function(sidelight_add_cpu_library name)
  add_library(${name} STATIC ${ARGN})
  target_link_libraries(${name} PUBLIC sidelight_cpu_settings)
  set_target_properties(${name} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(source ${ARGN})
    file(STRINGS ${source} highway_lines REGEX "hwy/foreach_target.h")
    set(batch plain)
    if(highway_lines)
      cmake_path(GET source PARENT_PATH folder)
      set(batch highway_${folder})
    endif()
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${batch})
  endforeach()
endfunction()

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

sidelight_add_cpu_library(sidelight_cpu_panel_product panel_product.cpp)
set_target_properties(sidelight_cpu_panel_product PROPERTIES BF16_PRODUCTS ON)

sidelight_add_cpu_library(sidelight_cpu_cast cast.cpp)

add_subdirectory(conv)
add_subdirectory(augment)

sidelight_add_cpu_library(sidelight_cpu_kernels
  attention/attention.cpp attention/row_loops.cpp attention/score_loops.cpp channel_loops.cpp elementwise.cpp
  gelu.cpp index.cpp layer_norm.cpp layout.cpp log_determinant.cpp normalization.cpp pooling.cpp reduction.cpp
  product/block_loops.cpp product/blocked_product.cpp product/product.cpp product/streamed_product.cpp product/tiles.cpp
  softmax.cpp top_k.cpp update.cpp update_loops.cpp)
target_link_libraries(sidelight_cpu_kernels PUBLIC sidelight_cpu_cast sidelight_cpu_panel_product
  hwy::hwy_contrib)

sidelight_add_backend(cpu backend.cpp)
target_link_libraries(backend_cpu PRIVATE sidelight_cpu_kernels sidelight_cpu_conv sidelight_cpu_augment)
