# The tests of the readers and the runtime once more, with those layers under AddressSanitizer and
# UndefinedBehaviorSanitizer. The other layers and the tests' own objects are reused, which saves most of a build.
if(CMAKE_CXX_FLAGS_RELEASE MATCHES sanitize)
  return()
endif()
find_package(JPEG REQUIRED)
find_package(LibArchive REQUIRED)
find_package(TIFF REQUIRED)
find_package(ZLIB REQUIRED)

# It comes first, so that its functions take the place of the real library's.
link_libraries(sidelight_sanitized)
foreach(label data engine formats tables)
  sidelight_add_tests(sanitized SUFFIX _${label} SOURCES $<TARGET_OBJECTS:test_${label}>
    LIBRARIES sidelight_cpu_settings sidelight_loopback_server sidelight_test_program JPEG::JPEG LibArchive::LibArchive TIFF::TIFF ZLIB::ZLIB)
  set_target_properties(test_sanitized_${label} PROPERTIES LINKER_LANGUAGE CXX)
endforeach()

add_executable(planted_overflow planted_overflow.cpp)
target_link_libraries(planted_overflow PRIVATE sidelight_engine)
sidelight_add_script_test(sanitized "a read past an image's end is caught"
  COMMAND sh -c "\"$0\" 2>&1 | grep 'AddressSanitizer: heap-buffer-overflow'" $<TARGET_FILE:planted_overflow>)
