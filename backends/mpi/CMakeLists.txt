sidelight_add_backend(mpi ranks.cpp watch.cpp)
target_link_libraries(backend_mpi PRIVATE MPI::MPI_CXX)

# A launcher must be of the same family as the library, so the right one stands beside the program.
add_executable(mpirun launcher.cpp)
target_compile_definitions(mpirun PRIVATE SIDELIGHT_MPIEXEC="${MPIEXEC_EXECUTABLE}")
add_dependencies(program mpirun)
# An older build folder has a link here, to the launcher itself.
if(IS_SYMLINK "${PROJECT_BINARY_DIR}/bin/mpirun")
  file(REMOVE "${PROJECT_BINARY_DIR}/bin/mpirun")
endif()
