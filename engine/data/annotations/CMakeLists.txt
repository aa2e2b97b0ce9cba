find_package(pugixml REQUIRED)

target_sources(sidelight_data PRIVATE
  annotated_frames.cpp box_files.cpp box_rows.cpp coco.cpp colonoscopy_layouts.cpp file_names.cpp sun.cpp voc.cpp yolo.cpp)
target_link_libraries(sidelight_data PRIVATE pugixml::pugixml)
