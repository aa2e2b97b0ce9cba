target_sources(sidelight_data PRIVATE image_reader.cpp input_file.cpp)
