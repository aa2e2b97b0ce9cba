add_library(sidelight_mock_driver SHARED mock_driver.cpp)
set_target_properties(sidelight_mock_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)

sidelight_add_tests(cuda SUFFIX _plans
  SOURCES plans_test.cpp
  LIBRARIES sidelight_cuda_nvidia sidelight_engine)
# Loaded with the test, it is what cuDNN finds when it opens the driver by name.
target_link_libraries(test_cuda_plans PRIVATE -Wl,--push-state,--no-as-needed sidelight_mock_driver -Wl,--pop-state)
target_compile_definitions(test_cuda_plans PRIVATE SIDELIGHT_SOURCE="${PROJECT_SOURCE_DIR}")
cmake_path(GET NCCL_LIBRARY PARENT_PATH nccl_folder)
set_property(TARGET test_cuda_plans APPEND PROPERTY BUILD_RPATH "${nccl_folder}")
