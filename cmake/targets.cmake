# For sources that take no time to run and a good deal to optimise.
function(sidelight_skip_optimisation)
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS -O0)
endfunction()

# One layer of the engine, as the static library sidelight_NAME.
# Its headers are reachable as "NAME/..." only through a link that comes with the target, so including
# a layer that is not a declared dependency fails to compile.
function(sidelight_add_layer name)
  set(include_root "${PROJECT_BINARY_DIR}/layers/${name}")
  file(MAKE_DIRECTORY "${include_root}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${include_root}/${name}" SYMBOLIC)
  add_library(sidelight_${name} STATIC ${ARGN})
  target_include_directories(sidelight_${name} PUBLIC "${include_root}")
endfunction()

# A library that the program opens at run time, as lib/sidelight/FOLDER/NAME.so.
function(sidelight_add_module target folder name)
  add_library(${target} MODULE ${ARGN})
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/sidelight/${folder}")
  target_link_options(${target} PRIVATE LINKER:--no-undefined LINKER:--as-needed)
  add_dependencies(program ${target})
endfunction()

function(sidelight_add_backend name)
  sidelight_add_module(backend_${name} backends ${name} ${ARGN})
  target_link_libraries(backend_${name} PRIVATE sidelight_runtime)
endfunction()

# A plugin sees the SDK's headers and links nothing of the engine.
function(sidelight_add_plugin name)
  sidelight_add_module(plugin_${name} plugins ${name} ${ARGN})
  target_link_libraries(plugin_${name} PRIVATE sidelight_sdk)
endfunction()
