find_package(CLI11 REQUIRED)
find_package(Crc32c REQUIRED)
find_package(CURL REQUIRED)
find_package(Eigen3 REQUIRED)
find_package(HDF5 REQUIRED CONFIG COMPONENTS C shared)
find_package(Iconv REQUIRED)
find_package(indicators REQUIRED)
find_package(JPEG REQUIRED)
find_package(LibArchive REQUIRED)
find_package(libzip REQUIRED)
find_package(ONNX REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(PNG REQUIRED)
find_package(pugixml REQUIRED)
find_package(TIFF REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(ZLIB REQUIRED)

add_library(sidelight_sdk INTERFACE)
target_include_directories(sidelight_sdk INTERFACE sdk)
target_compile_features(sidelight_sdk INTERFACE cxx_std_17)

link_libraries(Threads::Threads)
add_compile_definitions(BOOST_DLL_USE_STD_FS SIDELIGHT_VERSION="${PROJECT_VERSION}")
set(json nlohmann_json::nlohmann_json)

add_library(libsidelight SHARED)
set_target_properties(libsidelight PROPERTIES
  OUTPUT_NAME sidelight LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/sidelight"
  LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
target_link_options(libsidelight PRIVATE LINKER:--no-undefined LINKER:--as-needed LINKER:-Bsymbolic
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")

# The library's layers, from the bottom up.
sidelight_add_layer(base ON sdk LIBRARIES Boost::headers Iconv::Iconv ${CMAKE_DL_LIBS})
target_link_libraries(sidelight_base INTERFACE fmt::fmt Threads::Threads)
sidelight_add_layer(graph ON base)
sidelight_add_layer(runtime ON graph)
sidelight_add_layer(manifest ON graph LIBRARIES ${json} tomlplusplus::tomlplusplus)
sidelight_add_layer(formats ON graph
  LIBRARIES Boost::headers hdf5-shared JPEG::JPEG ${json} LibArchive::LibArchive libzip::zip
            PNG::PNG pugixml::pugixml TIFF::TIFF ZLIB::ZLIB)
sidelight_add_layer(fetch ON base LIBRARIES CURL::libcurl ${json} OpenSSL::Crypto)
sidelight_add_layer(weights ON formats manifest LIBRARIES ${json})
sidelight_add_layer(plugin ON runtime weights)
sidelight_add_layer(data ON fetch formats LIBRARIES ${json} pugixml::pugixml ZLIB::ZLIB)
sidelight_add_layer(experiment ON data plugin LIBRARIES Boost::headers)
sidelight_add_layer(train ON experiment LIBRARIES ${json})
sidelight_add_layer(eval ON experiment LIBRARIES Boost::headers Eigen3::Eigen ${json})
sidelight_add_layer(report ON eval train LIBRARIES Crc32c::crc32c indicators::indicators ${json} OpenSSL::Crypto)
sidelight_add_layer(export ON eval train WITHOUT export/onnx_writer.cpp)
sidelight_add_layer(verify ON eval train LIBRARIES ${json})

# These take no time to run and a good deal to optimise.
sidelight_skip_optimisation(manifest/schema.cpp
  cli/command_line.cpp
  verify/gpu_op_cases.cpp verify/op_cases.cpp verify/oracle.cpp verify/typical_calls.cpp)

# ONNX brings about ninety libraries, so only `export` opens it.
sidelight_add_module(onnx_writer export onnx export/onnx_writer.cpp)
target_link_libraries(onnx_writer PRIVATE libsidelight sidelight_export ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)

sidelight_folder(cli_sources cli)
add_executable(sidelight ${cli_sources})
target_link_libraries(sidelight PRIVATE libsidelight sidelight_cli sidelight_export sidelight_report sidelight_verify CLI11::CLI11 ${json})
add_dependencies(program sidelight)

foreach(manifest baseline.toml side.toml)
  configure_file(../configs/demo/${manifest} "${PROJECT_BINARY_DIR}/lib/sidelight/demo/${manifest}" COPYONLY)
endforeach()

# What a backend is built with, and the whole inside of the library for tests and benchmarks.
add_library(sidelight_backend INTERFACE)
target_link_libraries(sidelight_backend INTERFACE libsidelight sidelight_runtime)
add_library(sidelight_engine INTERFACE)
target_link_libraries(sidelight_engine INTERFACE libsidelight sidelight_export sidelight_report sidelight_verify)
target_compile_definitions(sidelight_engine INTERFACE SIDELIGHT_VERSION="${PROJECT_VERSION}")
