# Preloaded into the program, ahead of any sanitizer's runtime.
add_library(faulty_disk MODULE faulty_disk.cpp)
target_compile_options(faulty_disk PRIVATE -fno-sanitize=all)
target_link_options(faulty_disk PRIVATE -fno-sanitize=all)
target_link_libraries(faulty_disk PRIVATE ${CMAKE_DL_LIBS})

sidelight_add_tests(faults
  SOURCES damage_test.cpp disk_test.cpp fixtures_test.cpp lost_rank_test.cpp
  LIBRARIES sidelight_test_ranks)
target_compile_definitions(test_faults PRIVATE SIDELIGHT_FAULTY_DISK="$<TARGET_FILE:faulty_disk>")
add_dependencies(test_faults faulty_disk)

sidelight_add_script_test(faults "two hosts survive a cut link and a lost host, and refuse to differ"
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/cluster_test.sh $<TARGET_FILE_DIR:sidelight> ${PROJECT_SOURCE_DIR}/tests/fixtures/format-1/images/main)

sidelight_add_tests(faults SUFFIX _outputs SOURCES limits_test.cpp names_test.cpp outputs_test.cpp
                    LIBRARIES sidelight_test_program)
