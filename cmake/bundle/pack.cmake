# Packs the program in BUILD, and each library that it takes from ENVIRONMENT, into ARCHIVE. The C library and
# NVIDIA's libraries are left to the host.
cmake_minimum_required(VERSION 3.31...4.4)

set(staging "${ARCHIVE}.staging")
set(tree "${staging}/sidelight")
file(REMOVE_RECURSE "${staging}")

file(GLOB modules RELATIVE "${BUILD}" "${BUILD}/lib/sidelight/backends/*.so" "${BUILD}/lib/sidelight/plugins/*.so")
list(TRANSFORM modules PREPEND "${BUILD}/" OUTPUT_VARIABLE built_modules)
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "${BUILD}/bin/sidelight" MODULES ${built_modules}
  RESOLVED_DEPENDENCIES_VAR libraries CONFLICTING_DEPENDENCIES_PREFIX twice
  PRE_EXCLUDE_REGEXES "^lib(cudnn|cublas|nvrtc|nccl|cuda)" "^lib(c|m|dl|rt|pthread|resolv|util)\\.so" "^ld-linux")
# A toolkit from conda has its own copy of the C++ library.
foreach(name IN LISTS twice_FILENAMES)
  list(APPEND libraries "${ENVIRONMENT}/lib/${name}")
endforeach()

function(copy_stripped from inside)
  cmake_path(GET inside PARENT_PATH folder)
  file(MAKE_DIRECTORY "${tree}/${folder}")
  execute_process(COMMAND "${CMAKE_STRIP}" --strip-unneeded -o "${tree}/${inside}" "${from}" COMMAND_ERROR_IS_FATAL ANY)
endfunction()

# Conda's libraries already look for each other beside themselves.
foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME name)
  copy_stripped("${library}" "lib/${name}")
endforeach()
copy_stripped("${BUILD}/bin/sidelight" bin/sidelight)
file(RPATH_SET FILE "${tree}/bin/sidelight" NEW_RPATH "$ORIGIN/../lib")
foreach(module IN LISTS modules)
  copy_stripped("${BUILD}/${module}" "${module}")
  file(RPATH_SET FILE "${tree}/${module}" NEW_RPATH "$ORIGIN/../..")
endforeach()

file(COPY "${SOURCE}/configs" "${SOURCE}/docs" "${SOURCE}/LICENSE" "${CMAKE_CURRENT_LIST_DIR}/README.md"
          "${CMAKE_CURRENT_LIST_DIR}/sidelight" DESTINATION "${tree}")
file(REAL_PATH "${BUILD}/lib/sidelight/checks" checks)
file(COPY "${checks}/" DESTINATION "${tree}/lib/sidelight/checks")
file(COPY "${SOURCE}/bench/workloads" DESTINATION "${tree}/bench")

# The default level takes minutes.
file(ARCHIVE_CREATE OUTPUT "${ARCHIVE}" PATHS sidelight WORKING_DIRECTORY "${staging}"
     FORMAT gnutar COMPRESSION XZ COMPRESSION_LEVEL 1)
file(REMOVE_RECURSE "${staging}")
file(SIZE "${ARCHIVE}" bytes)
math(EXPR megabytes "(${bytes} + 500000) / 1000000")
message(NOTICE "Wrote ${ARCHIVE} (${megabytes} MB)")
