add_subdirectory(reference)
add_subdirectory(cpu)

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS CXX)
if(MPI_FOUND)
  add_subdirectory(mpi)
endif()

if(SIDELIGHT_CUDA)
  add_subdirectory(cuda)
else()
  # One left by an earlier configuration would be loaded, though it is no longer built with the engine.
  file(REMOVE "${PROJECT_BINARY_DIR}/lib/sidelight/backends/cuda.so")
endif()
