find_package(JPEG REQUIRED)
find_package(LibArchive REQUIRED)
find_package(ZLIB REQUIRED)

sidelight_add_tests(annotations
  SOURCES boxes_test.cpp collection.cpp drawn_shapes_test.cpp masks_test.cpp runs_test.cpp side_patches_test.cpp video_test.cpp ../data/samples.cpp
  LIBRARIES sidelight_test_program JPEG::JPEG LibArchive::LibArchive ZLIB::ZLIB)
target_include_directories(test_annotations PRIVATE ../data)
