# The CMake package, which the build folder has too, so that plugins can be built against it.
include(CMakePackageConfigHelpers)
set(package "${PROJECT_BINARY_DIR}/lib/cmake/Sidelight")
configure_file(SidelightConfig.cmake "${package}/SidelightConfig.cmake" COPYONLY)
write_basic_package_version_file("${package}/SidelightConfigVersion.cmake" COMPATIBILITY AnyNewerVersion)
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/include")
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/engine/sdk/sidelight" "${PROJECT_BINARY_DIR}/include/sidelight" SYMBOLIC)

include(stand_in.cmake)

install(DIRECTORY "${package}" DESTINATION lib/cmake)
install(DIRECTORY ../../engine/sdk/sidelight DESTINATION include)
install(DIRECTORY ../../configs/demo ../../plugins/checks ../../plugins/templates DESTINATION lib/sidelight)
install(FILES ../../plugins/papers.csv DESTINATION lib/sidelight)
install(DIRECTORY ../../configs ../../docs ../../examples DESTINATION share/sidelight)
install(DIRECTORY ../../plugins/encoders ../../plugins/methods ../../plugins/regularizers
        DESTINATION share/sidelight/plugins)
install(DIRECTORY ../../bench DESTINATION share/sidelight USE_SOURCE_PERMISSIONS
        REGEX "(\\.cpp|CMakeLists\\.txt|__pycache__)$" EXCLUDE)
install(FILES ../../README.md ../../CHANGELOG.md ../../LICENSE DESTINATION share/sidelight)
install(CODE "
  set(BUILD [[${PROJECT_BINARY_DIR}]])
  set(ENVIRONMENT [[${CMAKE_PREFIX_PATH}]])
  set(STAND_IN [[$<TARGET_FILE:stand_in>]])
  set(REPLACED [[${replaced}]])
  set(CMAKE_OBJDUMP [[${CMAKE_OBJDUMP}]])
  set(CMAKE_STRIP [[${CMAKE_STRIP}]])
  include([[${CMAKE_CURRENT_SOURCE_DIR}/install_binaries.cmake]])")

set(CPACK_GENERATOR TXZ)
set(CPACK_PACKAGE_FILE_NAME sidelight)
set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}")
set(CPACK_PRE_BUILD_SCRIPTS "${CMAKE_CURRENT_SOURCE_DIR}/archive_front.cmake")
# The default level takes minutes.
set(CPACK_ARCHIVE_COMPRESSION_LEVEL 1)
set(CPACK_THREADS 0)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)

# As `package`, but without building the tests, and then the slim archive.
add_custom_target(bundle VERBATIM USES_TERMINAL WORKING_DIRECTORY "${PROJECT_BINARY_DIR}"
  COMMAND ${CMAKE_CPACK_COMMAND}
  COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DOUT=${PROJECT_BINARY_DIR}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/slim_archive.cmake)
add_dependencies(bundle program)
