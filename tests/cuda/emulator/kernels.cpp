// The backend's kernels, compiled for the host.
#define SIDELIGHT_DEFINES_LAUNCH
#include "launch.hpp"

// They need the definition of launch() above.
#include "cuda/kernels/all.hpp"
