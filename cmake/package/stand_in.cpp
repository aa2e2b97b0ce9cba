// Every function of the libraries that stand_in.cmake replaces is this one.
#include <cstdio>
#include <cstdlib>

extern "C" [[gnu::visibility("default")]] void sidelight_stand_in() {
  std::fputs(
      "error: a library called ICU or Amazon's S3 client, which an installed Sidelight leaves out; "
      "`./run` in a checkout has both\n",
      stderr);
  std::_Exit(1);
}
