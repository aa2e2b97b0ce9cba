find_package(pugixml REQUIRED)
find_package(TIFF REQUIRED)

target_sources(sidelight_data PRIVATE
  array.cpp array_file.cpp array_images.cpp block_cache.cpp hdf5.cpp image_reader.cpp input_file.cpp npy.cpp
  number_type.cpp tiff.cpp tiff_handle.cpp tiff_stack.cpp zip.cpp)
target_link_libraries(sidelight_data PRIVATE hdf5-shared pugixml::pugixml TIFF::TIFF)
