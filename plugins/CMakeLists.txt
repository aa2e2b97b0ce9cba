# A plugin's code runs once, to trace a step, and optimising it fully would double the time to build it.
add_compile_options(-Og)

foreach(encoder convnext resnet vit)
  sidelight_add_plugin(${encoder} encoders/${encoder}/${encoder}.cpp)
endforeach()
foreach(method barlow_twins byol corinfomax dino dinov2 distill mae moco msn paired sepclr sigma_je simclr
               splicer supervised trident vicreg)
  sidelight_add_plugin(${method} methods/${method}/${method}.cpp)
endforeach()
sidelight_add_plugin(side_information regularizers/side_information/side_information.cpp)

# What `gpu-check`, `schema` and the `plugin` commands read, and the papers that a report cites, in lib/sidelight.
file(GLOB_RECURSE companions CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" checks/*.toml templates/*)
foreach(companion ${companions} papers.csv)
  configure_file(${companion} "${PROJECT_BINARY_DIR}/lib/sidelight/${companion}" COPYONLY)
endforeach()
