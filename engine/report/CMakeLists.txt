find_package(indicators REQUIRED)

sidelight_add_layer(report embedding_files.cpp html_report.cpp preview.cpp progress.cpp results.cpp)
target_link_libraries(sidelight_report
  PUBLIC sidelight_eval sidelight_train
  PRIVATE indicators::indicators nlohmann_json::nlohmann_json)
