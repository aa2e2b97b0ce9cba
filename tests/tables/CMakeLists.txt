find_package(LibArchive REQUIRED)
find_package(TIFF REQUIRED)
find_package(ZLIB REQUIRED)
sidelight_add_tests(tables
  SOURCES csv_test.cpp inference_test.cpp layouts_test.cpp long_list_test.cpp patterns_test.cpp project.cpp rows_test.cpp
          other_forms_test.cpp scans_test.cpp slides_test.cpp
  LIBRARIES sidelight_test_program LibArchive::LibArchive TIFF::TIFF ZLIB::ZLIB)
