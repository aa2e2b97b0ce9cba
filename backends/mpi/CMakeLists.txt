sidelight_add_backend(mpi ranks.cpp)
target_link_libraries(backend_mpi PRIVATE MPI::MPI_CXX)

# A launcher must be of the same family as the library, so the right one stands beside the program.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
file(CREATE_LINK "${MPIEXEC_EXECUTABLE}" "${PROJECT_BINARY_DIR}/bin/mpirun" SYMBOLIC)
