find_package(Crc32c REQUIRED)
find_package(indicators REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

sidelight_add_layer(report
  audit_files.cpp collapse.cpp csv_table.cpp embedding_files.cpp event_file.cpp prediction_file.cpp preview.cpp
  progress.cpp results.cpp sweep_tables.cpp text_tables.cpp thumbnails.cpp
  page/canvas.cpp page/charts.cpp page/curves.cpp page/encoder_views.cpp page/markup.cpp page/page.cpp
  page/picture_grid.cpp page/score_plots.cpp page/subject.cpp page/verdict.cpp)
target_link_libraries(sidelight_report
  PUBLIC sidelight_eval sidelight_train
  PRIVATE Crc32c::crc32c indicators::indicators nlohmann_json::nlohmann_json OpenSSL::Crypto)
