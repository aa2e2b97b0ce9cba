find_package(CLI11 REQUIRED)
find_package(Crc32c REQUIRED)
find_package(CURL REQUIRED)
find_package(Eigen3 REQUIRED)
find_package(HDF5 REQUIRED CONFIG COMPONENTS C shared)
find_package(Iconv REQUIRED)
find_package(indicators REQUIRED)
find_package(JPEG REQUIRED)
find_package(LibArchive REQUIRED)
find_package(liblzf REQUIRED)
find_package(libzip REQUIRED)
find_package(ONNX REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(PNG REQUIRED)
find_package(pugixml REQUIRED)
find_package(TIFF REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(utf8proc REQUIRED)
find_package(yaml-cpp REQUIRED)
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
set(export_options LINKER:--no-undefined LINKER:--as-needed LINKER:-Bsymbolic
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
target_link_options(libsidelight PRIVATE ${export_options})

# Beside the real one, so that it finds the same backends and plugins.
set(sanitizers -fsanitize=address,undefined)
set(sanitized_options -Og -g1 ${sanitizers} -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
add_library(sidelight_sanitized SHARED EXCLUDE_FROM_ALL)
set_target_properties(sidelight_sanitized PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/sidelight")
target_link_options(sidelight_sanitized PRIVATE ${export_options} PUBLIC ${sanitizers})

# The library's layers, from the bottom up.
sidelight_add_layer(base ON sdk LIBRARIES Boost::headers Iconv::Iconv utf8proc::utf8proc ${CMAKE_DL_LIBS})
target_link_libraries(sidelight_base INTERFACE fmt::fmt Threads::Threads)
sidelight_add_layer(graph ON base)
sidelight_add_layer(runtime SANITIZED ON graph)
sidelight_add_layer(manifest ON graph LIBRARIES ${json} tomlplusplus::tomlplusplus)
sidelight_add_layer(formats SANITIZED ON graph
  LIBRARIES Boost::headers hdf5-shared JPEG::JPEG ${json} LibArchive::LibArchive liblzf::liblzf libzip::zip
            PNG::PNG pugixml::pugixml TIFF::TIFF ZLIB::ZLIB)
sidelight_add_layer(fetch ON base LIBRARIES CURL::libcurl ${json} OpenSSL::Crypto)
sidelight_add_layer(weights ON formats manifest LIBRARIES ${json})
sidelight_add_layer(plugin ON runtime weights)
sidelight_add_layer(data SANITIZED ON fetch formats LIBRARIES ${json} pugixml::pugixml yaml-cpp::yaml-cpp ZLIB::ZLIB)
sidelight_add_layer(lens ON plugin)
sidelight_add_layer(experiment ON data lens LIBRARIES Boost::headers)
sidelight_add_layer(train ON experiment LIBRARIES ${json})
sidelight_add_layer(eval ON experiment LIBRARIES Boost::headers Crc32c::crc32c Eigen3::Eigen ${json})
sidelight_add_layer(report ON eval train LIBRARIES Crc32c::crc32c ${json} OpenSSL::Crypto)
sidelight_add_layer(export ON eval train WITHOUT export/onnx_writer.cpp)
sidelight_add_layer(api ON export report)

# All that a front end sees. The API's headers include only those of `base`, so any other fails to compile.
add_library(sidelight_front_end INTERFACE)
target_link_libraries(sidelight_front_end INTERFACE libsidelight sidelight_base)
target_include_directories(sidelight_front_end INTERFACE "${PROJECT_BINARY_DIR}/layers/api")

# The library opens this only to check a GPU, a backend or a plugin. Tests link to it.
sidelight_folder(verify_sources verify)
add_library(verify SHARED ${verify_sources})
set_target_properties(verify PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/sidelight/verify" CXX_VISIBILITY_PRESET default)
target_link_libraries(verify PUBLIC libsidelight sidelight_api sidelight_verify PRIVATE ${json})
target_link_options(verify PRIVATE ${export_options})

# ONNX brings about ninety libraries, so only `export` opens it.
sidelight_add_module(onnx_writer export onnx export/onnx_writer.cpp)
target_link_libraries(onnx_writer PRIVATE libsidelight sidelight_export ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)

# Codecs that load on demand. cmake/package/slim_archive.cmake names those that the slim archive leaves out.
target_compile_definitions(formats_objects PRIVATE SIDELIGHT_CODEC_FOLDER="formats")
target_compile_definitions(formats_sanitized PRIVATE SIDELIGHT_CODEC_FOLDER="formats/sanitized")
find_library(WEBP_LIBRARY webp REQUIRED)
find_library(WEBP_DEMUX_LIBRARY webpdemux REQUIRED)
find_path(WEBP_HEADERS webp/demux.h REQUIRED)
add_library(webp INTERFACE IMPORTED)
target_include_directories(webp INTERFACE ${WEBP_HEADERS})
target_link_libraries(webp INTERFACE ${WEBP_DEMUX_LIBRARY} ${WEBP_LIBRARY})
sidelight_add_codec(webp webp)
find_package(GIF REQUIRED)
sidelight_add_codec(gif GIF::GIF)
find_package(OpenJPEG REQUIRED)
sidelight_add_codec(jpeg_2000 openjp2)
find_package(DCMTK REQUIRED CONFIG)
sidelight_add_codec(dicom DCMTK::dcmjpeg DCMTK::dcmjpls openjp2 WITH formats/modules/jpeg_2000_stream.cpp)
# Its loops over pixels are vectorised only at this level.
target_compile_options(codec_dicom PRIVATE -O3)
find_library(OPENSLIDE_LIBRARY openslide REQUIRED)
find_path(OPENSLIDE_HEADERS openslide/openslide.h REQUIRED)
add_library(openslide INTERFACE IMPORTED)
target_include_directories(openslide INTERFACE ${OPENSLIDE_HEADERS})
target_link_libraries(openslide INTERFACE ${OPENSLIDE_LIBRARY} TIFF::TIFF)
sidelight_add_codec(openslide openslide)

# These spend no time in loops of their own, and optimising them fully takes half as long again to build.
foreach(target api_objects export_objects fetch_objects manifest_objects onnx_writer plugin_objects verify)
  target_compile_options(${target} PRIVATE -Og)
endforeach()
# Except for this one, which fills and compares whole tensors.
set_source_files_properties(verify/call_check.cpp PROPERTIES COMPILE_OPTIONS -O2)

sidelight_folder(cli_sources cli)
add_executable(sidelight ${cli_sources})
target_link_libraries(sidelight PRIVATE sidelight_front_end sidelight_cli CLI11::CLI11 indicators::indicators)
# CLI11 is slow to compile, so it is compiled once, and not optimised.
set_target_properties(sidelight PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(sidelight PRIVATE -O0)
add_dependencies(program sidelight verify)

foreach(manifest baseline.toml side.toml)
  configure_file(../configs/demo/${manifest} "${PROJECT_BINARY_DIR}/lib/sidelight/demo/${manifest}" COPYONLY)
endforeach()

# What a backend is built with, and the whole inside of the library for tests and benchmarks.
add_library(sidelight_backend INTERFACE)
target_link_libraries(sidelight_backend INTERFACE libsidelight sidelight_runtime)
add_library(sidelight_engine INTERFACE)
target_link_libraries(sidelight_engine INTERFACE verify ${CMAKE_DL_LIBS})
target_compile_definitions(sidelight_engine INTERFACE SIDELIGHT_VERSION="${PROJECT_VERSION}")
