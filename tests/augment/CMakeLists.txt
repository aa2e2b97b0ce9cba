sidelight_add_tests(augment
  SOURCES cpu_test.cpp draw_test.cpp problem.cpp sampler_test.cpp semantics_test.cpp
          ${PROJECT_SOURCE_DIR}/backends/reference/augment.cpp
  LIBRARIES sidelight_cpu_augment)
