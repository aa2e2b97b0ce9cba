# cmake -DBUILD=FOLDER -DOUT=FOLDER -DMODULE=FILE -DPYTHON=PROGRAM -DVERSION=X.Y.Z -P wheel.cmake
# Leaves OUT/sidelight-*.whl. It lacks MPI, which needs a launcher of its own.
cmake_minimum_required(VERSION 3.25)
set(staging "${OUT}/wheel-staging")
file(REMOVE_RECURSE "${staging}")
set(CMAKE_INSTALL_PREFIX "${staging}/sidelight")
set(LEFT_OUT_MODULES lib/sidelight/backends/mpi.so)
include("${BUILD}/cmake_install.cmake")
file(COPY "${MODULE}" DESTINATION "${staging}/sidelight")
file(REMOVE "${staging}/sidelight/bin/knn_bench")
execute_process(COMMAND "${PYTHON}" -I "${CMAKE_CURRENT_LIST_DIR}/pack_wheel.py" "${staging}" "${OUT}" "${VERSION}"
                COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE_RECURSE "${staging}")
