# cmake -DBUILD=FOLDER -DOUT=FOLDER [-DQUICK=ON] -P slim_archive.cmake
# Packs OUT/sidelight-slim.tar.xz, which lacks the heavy modules. QUICK hardly compresses, and so ignores the size.
cmake_minimum_required(VERSION 3.25)
set(most_bytes 25000000)
set(archive "${OUT}/sidelight-slim.tar.xz")
set(staging "${OUT}/slim-staging")

# CMake's own compressor has no filter for machine code.
find_program(XZ xz)
if(NOT XZ)
  message(FATAL_ERROR "The slim archive needs the program xz; install it (xz-utils on Debian and Ubuntu)")
endif()

file(REMOVE_RECURSE "${staging}" "${archive}")
set(CMAKE_INSTALL_PREFIX "${staging}/sidelight")
set(LEFT_OUT_MODULES lib/sidelight/backends/mpi.so lib/sidelight/export/onnx.so lib/sidelight/formats/dicom.so
                     lib/sidelight/formats/openslide.so)
include("${BUILD}/cmake_install.cmake")
# Photographs do not compress, and there is little room.
file(REMOVE_RECURSE "${CMAKE_INSTALL_PREFIX}/share/sidelight/docs/pictures")
set(CPACK_TEMPORARY_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
include("${CMAKE_CURRENT_LIST_DIR}/archive_front.cmake")

if(QUICK)
  set(compression --threads=0 --lzma2=preset=0)
else()
  message(STATUS "Compressing ${archive}, which takes about a minute")
  # Threads would cut the stream into blocks, which share nothing.
  set(compression --threads=1 --lzma2=preset=9e,pb=0)
endif()
execute_process(COMMAND tar --create --sort=name --owner=0 --group=0 --numeric-owner sidelight
                COMMAND "${XZ}" --x86 ${compression}
                WORKING_DIRECTORY "${staging}" OUTPUT_FILE "${staging}/archive" COMMAND_ERROR_IS_FATAL ANY)
file(RENAME "${staging}/archive" "${archive}")
file(REMOVE_RECURSE "${staging}")

file(SIZE "${archive}" bytes)
message(STATUS "${archive} has ${bytes} bytes")
if(bytes GREATER most_bytes AND NOT QUICK)
  message(FATAL_ERROR "The slim archive works, but it should have at most ${most_bytes} bytes")
endif()
