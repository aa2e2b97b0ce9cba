# find_package(Sidelight) gives the SDK's headers as Sidelight::sdk, the program as Sidelight::sidelight, and:
#
#   sidelight_add_plugin(NAME SOURCE...)    builds NAME.so in the current build folder, as the target NAME
get_filename_component(Sidelight_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(NOT TARGET Sidelight::sdk)
  add_library(Sidelight::sdk INTERFACE IMPORTED)
  set_target_properties(Sidelight::sdk PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${Sidelight_PREFIX}/include" INTERFACE_COMPILE_FEATURES cxx_std_17)
  add_executable(Sidelight::sidelight IMPORTED)
  set_target_properties(Sidelight::sidelight PROPERTIES IMPORTED_LOCATION "${Sidelight_PREFIX}/bin/sidelight")
endif()

function(sidelight_add_plugin name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE Sidelight::sdk)
  set_target_properties(${name} PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  # So that `train --debug` can name a line.
  target_compile_options(${name} PRIVATE -g)
  # A missing function then fails the build, and not the run.
  target_link_options(${name} PRIVATE LINKER:--no-undefined)
endfunction()
