# Installs the program in BUILD, its modules, and each library that they need, so that the tree runs from anywhere.
# The C library and NVIDIA's libraries are left to the host.
cmake_policy(PUSH)
cmake_policy(VERSION 3.25...4.4)
get_filename_component(tree "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}" ABSOLUTE)

set(modules)
foreach(folder backends export plugins)
  file(GLOB found RELATIVE "${BUILD}" "${BUILD}/lib/sidelight/${folder}/*.so")
  list(APPEND modules ${found})
endforeach()
list(TRANSFORM modules PREPEND "${BUILD}/" OUTPUT_VARIABLE built_modules)
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "${BUILD}/bin/sidelight" MODULES ${built_modules}
  RESOLVED_DEPENDENCIES_VAR libraries CONFLICTING_DEPENDENCIES_PREFIX twice
  PRE_EXCLUDE_REGEXES "^lib(cudnn|cublas|nvrtc|nccl|cuda)" "^lib(c|m|dl|rt|pthread|resolv|util)\\.so" "^ld-linux")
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
install_stripped("${BUILD}/bin/sidelight" bin/sidelight)
file(RPATH_SET FILE "${tree}/bin/sidelight" NEW_RPATH "$ORIGIN/../lib/sidelight/libraries")
foreach(module IN LISTS modules)
  install_stripped("${BUILD}/${module}" "${module}")
  file(RPATH_SET FILE "${tree}/${module}" NEW_RPATH "$ORIGIN/../libraries")
endforeach()
cmake_policy(POP)
