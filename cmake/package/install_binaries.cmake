# Installs the program in BUILD, its modules, and each library that they need, so that the tree runs from anywhere.
# The C library and NVIDIA's libraries are left to the host. LEFT_OUT_MODULES may name modules to do without.
cmake_policy(PUSH)
cmake_policy(VERSION 3.25...4.4)
get_filename_component(tree "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}" ABSOLUTE)

set(modules)
foreach(folder backends export formats plugins verify)
  file(GLOB found RELATIVE "${BUILD}" "${BUILD}/lib/sidelight/${folder}/*.so")
  list(APPEND modules ${found})
endforeach()
list(REMOVE_ITEM modules ${LEFT_OUT_MODULES})
# bench/speed.py runs the second, which a build without tests lacks.
file(GLOB programs RELATIVE "${BUILD}" "${BUILD}/bin/sidelight" "${BUILD}/bin/knn_bench")
# Several ranks need Open MPI's launcher too, and ours in front of it.
set(launchers)
if("lib/sidelight/backends/mpi.so" IN_LIST modules AND EXISTS "${ENVIRONMENT}/bin/prted")
  list(APPEND programs bin/mpirun)
  set(launchers mpirun prterun prted)
endif()
list(TRANSFORM launchers PREPEND "${ENVIRONMENT}/bin/" OUTPUT_VARIABLE found_launchers)
list(TRANSFORM programs PREPEND "${BUILD}/" OUTPUT_VARIABLE built_programs)
list(TRANSFORM modules PREPEND "${BUILD}/" OUTPUT_VARIABLE built_modules)
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${built_programs} ${found_launchers} MODULES ${built_modules}
  LIBRARIES "${BUILD}/lib/sidelight/libsidelight.so"
  RESOLVED_DEPENDENCIES_VAR libraries CONFLICTING_DEPENDENCIES_PREFIX twice
  PRE_EXCLUDE_REGEXES "^lib(cudnn|cublas|nvrtc|nccl|cuda)" "^lib(c|m|dl|rt|pthread|resolv|util)\\.so" "^ld-linux"
                      "^libsidelight" ${REPLACED})
# A toolkit from conda has its own copy of the C++ library.
foreach(name IN LISTS twice_FILENAMES)
  list(APPEND libraries "${ENVIRONMENT}/lib/${name}")
endforeach()

macro(install_stripped from inside)
  cmake_path(SET destination "${tree}/${inside}")
  cmake_path(GET destination PARENT_PATH folder)
  file(MAKE_DIRECTORY "${folder}")
  # A running program keeps the file that it has open.
  file(REMOVE "${destination}")
  execute_process(COMMAND "${CMAKE_STRIP}" --strip-unneeded -o "${destination}" "${from}" COMMAND_ERROR_IS_FATAL ANY)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_PREFIX}/${inside}")
endmacro()

# In a folder of their own, where no other program finds them. Conda's look for each other beside themselves.
message(STATUS "Installing: ${tree}/bin/sidelight, with its modules and libraries")
foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME name)
  install_stripped("${library}" "lib/sidelight/libraries/${name}")
endforeach()
install_stripped("${STAND_IN}" lib/sidelight/libraries/libstand_in.so)
foreach(name IN LISTS REPLACED)
  file(CREATE_LINK libstand_in.so "${tree}/lib/sidelight/libraries/${name}" SYMBOLIC)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_PREFIX}/lib/sidelight/libraries/${name}")
endforeach()
install_stripped("${BUILD}/lib/sidelight/libsidelight.so" lib/sidelight/libsidelight.so)
file(RPATH_SET FILE "${tree}/lib/sidelight/libsidelight.so" NEW_RPATH "$ORIGIN/libraries")
foreach(program IN LISTS programs)
  install_stripped("${BUILD}/${program}" "${program}")
  file(RPATH_SET FILE "${tree}/${program}" NEW_RPATH "$ORIGIN/../lib/sidelight:$ORIGIN/../lib/sidelight/libraries")
endforeach()
foreach(module IN LISTS modules)
  install_stripped("${BUILD}/${module}" "${module}")
  file(RPATH_SET FILE "${tree}/${module}" NEW_RPATH "$ORIGIN/..:$ORIGIN/../libraries")
endforeach()
foreach(launcher IN LISTS launchers)
  install_stripped("${ENVIRONMENT}/bin/${launcher}" "lib/sidelight/mpi/bin/${launcher}")
endforeach()
if(launchers)
  # They look for their libraries in ../lib, and for the texts of their messages in ../share.
  file(CREATE_LINK ../libraries "${tree}/lib/sidelight/mpi/lib" SYMBOLIC)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_PREFIX}/lib/sidelight/mpi/lib")
  foreach(part openmpi pmix prte)
    file(INSTALL "${ENVIRONMENT}/share/${part}" DESTINATION "${CMAKE_INSTALL_PREFIX}/lib/sidelight/mpi/share"
         MESSAGE_NEVER FILES_MATCHING PATTERN "help-*.txt")
  endforeach()
endif()
cmake_policy(POP)
