find_package(CURL REQUIRED)
find_package(HDF5 REQUIRED CONFIG COMPONENTS C shared)
find_package(JPEG REQUIRED)
find_package(LibArchive REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)

sidelight_add_layer(data
  augmentation.cpp bitmap.cpp catalogue.cpp cifar.cpp data_source.cpp demo_task.cpp digit_overlay.cpp download.cpp http.cpp
  image_file.cpp image_listing.cpp jpeg.cpp mnist.cpp named_sets.cpp orientation.cpp png.cpp
  contamination.cpp image_part.cpp mnist_cifar.cpp pairing.cpp
  channels.cpp crops.cpp exclusion.cpp pack.cpp row_files.cpp row_origins.cpp row_set.cpp spelling.cpp unreadable.cpp
  hub.cpp hub_cache.cpp model_config.cpp
  remembered_set.cpp resize.cpp safetensors.cpp sampler.cpp sha256.cpp statistics.cpp table.cpp tar.cpp)
target_link_libraries(sidelight_data
  PUBLIC sidelight_runtime
  PRIVATE CURL::libcurl JPEG::JPEG LibArchive::LibArchive nlohmann_json::nlohmann_json OpenSSL::Crypto PNG::PNG
          ZLIB::ZLIB)
add_subdirectory(annotations)
add_subdirectory(formats)
add_subdirectory(tables)
add_subdirectory(video)
