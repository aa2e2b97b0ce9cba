sidelight_add_backend(reference
  attention.cpp augment.cpp backend.cpp elementwise.cpp image.cpp kernels.cpp layout.cpp matrix.cpp
  normalization.cpp reduction.cpp update.cpp)
