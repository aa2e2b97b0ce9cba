sidelight_add_tests(formats
  SOURCES parser_test.cpp peer_test.cpp ../samples.cpp
  LIBRARIES sidelight_test_program JPEG::JPEG LibArchive::LibArchive ZLIB::ZLIB)
