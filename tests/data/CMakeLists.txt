find_package(JPEG REQUIRED)
find_package(LibArchive REQUIRED)
find_package(ZLIB REQUIRED)

add_library(sidelight_loopback_server STATIC loopback_server.cpp)
target_include_directories(sidelight_loopback_server PUBLIC .)
target_link_libraries(sidelight_loopback_server PUBLIC sidelight_support PRIVATE Threads::Threads)

sidelight_add_tests(data
  SOURCES download_test.cpp image_file_test.cpp image_folder_test.cpp named_sets_test.cpp
          safetensors_test.cpp samples.cpp statistics_test.cpp
          composed_sets_test.cpp mask_test.cpp pack_test.cpp pairing_test.cpp source_settings_test.cpp
  LIBRARIES sidelight_loopback_server JPEG::JPEG LibArchive::LibArchive ZLIB::ZLIB)
add_subdirectory(formats)
