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
# AVX3_ZEN4 is AVX-512 with instructions for bf16, which a library with the property WITHOUT_BF16 has no use for.
set(if_without_bf16 "$<$<BOOL:$<TARGET_PROPERTY:WITHOUT_BF16>>:HWY_AVX3_ZEN4|>")
target_compile_definitions(sidelight_cpu_settings INTERFACE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|${if_without_bf16}HWY_AVX3_SPR|HWY_AVX10_2|HWY_ALL_SVE)")
target_compile_options(sidelight_cpu_settings INTERFACE -fno-math-errno -fno-trapping-math)

sidelight_add_cpu_library(sidelight_cpu_cast cast.cpp)

sidelight_add_cpu_library(sidelight_cpu_product
  product/apply_weights.cpp product/finish.cpp product/operand_copies.cpp product/panel.cpp product/product.cpp
  product/weight_gradient.cpp product/windows.cpp)
target_link_libraries(sidelight_cpu_product PUBLIC sidelight_cpu_cast)

add_subdirectory(conv)
add_subdirectory(augment)

sidelight_add_cpu_library(sidelight_cpu_kernels
  attention/attention.cpp attention/row_loops.cpp attention/score_loops.cpp channel_loops.cpp elementwise.cpp
  gelu.cpp index.cpp layer_norm.cpp layout.cpp log_determinant.cpp matmul.cpp normalization.cpp pooling.cpp
  reduction.cpp softmax.cpp top_k.cpp update.cpp update_loops.cpp)
target_link_libraries(sidelight_cpu_kernels PUBLIC sidelight_cpu_product hwy::hwy_contrib)

sidelight_add_backend(cpu backend.cpp)
target_link_libraries(backend_cpu PRIVATE sidelight_cpu_kernels sidelight_cpu_conv sidelight_cpu_augment)
