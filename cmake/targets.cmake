# Lists the sources of a folder of the engine, and defines sidelight_NAME for its headers. Those are reachable as
# "NAME/..." only through that target, so including a folder that is not a declared dependency fails to compile.
function(sidelight_folder sources name)
  set(include_root "${PROJECT_BINARY_DIR}/layers/${name}")
  file(MAKE_DIRECTORY "${include_root}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/${name}" "${include_root}/${name}" SYMBOLIC)
  add_library(sidelight_${name} INTERFACE)
  target_include_directories(sidelight_${name} INTERFACE "${include_root}")
  file(GLOB_RECURSE found CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" ${name}/*.cpp)
  set(${sources} ${found} PARENT_SCOPE)
endfunction()

# Compiles a folder into libsidelight. It may include the layers that it stands ON, and all below those.
# A SANITIZED layer is compiled a second time for the library that tests/sanitized uses. A folder `modules` is left out.
function(sidelight_add_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SANITIZED" "" "ON;LIBRARIES;WITHOUT")
  sidelight_folder(sources ${name})
  list(REMOVE_ITEM sources ${arg_WITHOUT})
  list(FILTER sources EXCLUDE REGEX /modules/)
  list(TRANSFORM arg_ON PREPEND sidelight_)
  target_link_libraries(sidelight_${name} INTERFACE ${arg_ON})
  add_library(${name}_objects OBJECT ${sources})
  target_link_libraries(${name}_objects PRIVATE sidelight_${name} ${arg_LIBRARIES})
  # The backends and the other modules call into the library. engine/exports.map limits what it exports.
  set_target_properties(${name}_objects PROPERTIES CXX_VISIBILITY_PRESET default)
  target_compile_options(${name}_objects PRIVATE -fno-semantic-interposition)
  target_link_libraries(libsidelight PRIVATE ${name}_objects)
  if(NOT arg_SANITIZED)
    target_link_libraries(sidelight_sanitized PRIVATE ${name}_objects)
    return()
  endif()
  add_library(${name}_sanitized OBJECT EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(${name}_sanitized PRIVATE sidelight_${name} ${arg_LIBRARIES})
  target_compile_options(${name}_sanitized PRIVATE ${sanitized_options})
  set_target_properties(${name}_sanitized PROPERTIES CXX_VISIBILITY_PRESET default EXPORT_COMPILE_COMMANDS OFF)
  target_link_libraries(sidelight_sanitized PRIVATE ${name}_sanitized)
endfunction()

# A library that the program opens at run time, as lib/sidelight/FOLDER/NAME.so.
function(sidelight_add_module target folder name)
  add_library(${target} MODULE ${ARGN})
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/sidelight/${folder}")
  target_link_options(${target} PRIVATE LINKER:--no-undefined LINKER:--as-needed)
  get_target_property(is_for_tests ${target} EXCLUDE_FROM_ALL)
  if(NOT is_for_tests)
    add_dependencies(program ${target})
  endif()
endfunction()

# A codec that loads on demand, from engine/formats/modules/NAME*.cpp and the libraries that follow its name.
# WITH names sources of another codec.
# The library that tests/sanitized uses opens a second copy, which is under the sanitizers too.
function(sidelight_add_codec name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "WITH")
  file(GLOB sources CONFIGURE_DEPENDS formats/modules/${name}*.cpp)
  list(APPEND sources ${arg_WITH})
  sidelight_add_module(codec_${name} formats ${name} ${sources})
  sidelight_add_module(codec_${name}_sanitized formats/sanitized ${name} EXCLUDE_FROM_ALL ${sources})
  foreach(target codec_${name} codec_${name}_sanitized)
    target_link_libraries(${target} PRIVATE libsidelight sidelight_formats ${arg_UNPARSED_ARGUMENTS})
  endforeach()
  target_compile_options(codec_${name}_sanitized PRIVATE ${sanitized_options})
  target_link_options(codec_${name}_sanitized PRIVATE ${sanitizers})
  set_target_properties(codec_${name}_sanitized PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_dependencies(sidelight_sanitized codec_${name}_sanitized)
endfunction()

function(sidelight_add_backend name)
  sidelight_add_module(backend_${name} backends ${name} ${ARGN})
  target_link_libraries(backend_${name} PRIVATE sidelight_backend)
endfunction()

# A plugin sees the SDK's headers and links nothing of the engine.
function(sidelight_add_plugin name)
  sidelight_add_module(plugin_${name} plugins ${name} ${ARGN})
  target_link_libraries(plugin_${name} PRIVATE sidelight_sdk)
endfunction()
