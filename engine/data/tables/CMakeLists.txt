target_sources(sidelight_data PRIVATE csv.cpp csv_records.cpp numbers.cpp path_rows.cpp)
