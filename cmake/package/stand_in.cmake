# An installed tree has one small library in place of these, which come with our dependencies and are never called:
#  - ICU, with 33 MB of tables. libcurl needs it only for cookies, libxml2 for encodings that iconv lacks, and
#    SQLite, which comes with OpenSlide, to compare texts in any case.
#  - Amazon's S3 client, for a driver of HDF5 that we do not use.
# The loader insists on their files and symbols, so the stand-in has those. Sets `replaced` to the files' names.
file(GLOB candidates "${CMAKE_PREFIX_PATH}/lib/libicuuc.so.*" "${CMAKE_PREFIX_PATH}/lib/libicui18n.so.*"
     "${CMAKE_PREFIX_PATH}/lib/libaws-c-*.so.*")
set(replaced)
set(aliases)
foreach(library IN LISTS candidates)
  # The name that others ask for is a link to the one with the full version.
  if(IS_SYMLINK "${library}")
    cmake_path(GET library FILENAME name)
    list(APPEND replaced "${name}")
    execute_process(COMMAND "${CMAKE_NM}" --dynamic --defined-only --format=just-symbols "${library}"
                    OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
    # Only the C interface: not C++'s names, nor _init and _fini, which the loader would call.
    string(REGEX REPLACE "\n_[^\n]*" "" symbols "\n${symbols}")
    string(REGEX REPLACE "([^\n]+)" "\\1 = sidelight_stand_in;" symbols "${symbols}")
    string(APPEND aliases "${symbols}")
  endif()
endforeach()

set(linker_script "${CMAKE_CURRENT_BINARY_DIR}/stand_in.ld")
file(CONFIGURE OUTPUT "${linker_script}" CONTENT "/* Written by stand_in.cmake. */${aliases}")
add_library(stand_in MODULE stand_in.cpp)
target_link_options(stand_in PRIVATE "${linker_script}" LINKER:--as-needed)
set_target_properties(stand_in PROPERTIES LINK_DEPENDS "${linker_script}" SKIP_BUILD_RPATH ON)
add_dependencies(program stand_in)
