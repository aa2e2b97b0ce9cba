foreach(encoder convnext resnet vit)
  sidelight_add_plugin(${encoder} encoders/${encoder}/${encoder}.cpp)
endforeach()
foreach(method barlow_twins byol corinfomax dino mae moco msn paired sepclr sigma_je simclr splicer supervised
               trident vicreg)
  sidelight_add_plugin(${method} methods/${method}/${method}.cpp)
endforeach()
sidelight_add_plugin(side_information regularizers/side_information/side_information.cpp)

# The tiny runs whose steps `gpu-check` compares, in lib/sidelight/checks.
file(GLOB_RECURSE checks CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" checks/*.toml)
foreach(manifest ${checks})
  configure_file(${manifest} "${PROJECT_BINARY_DIR}/lib/sidelight/${manifest}" COPYONLY)
endforeach()
