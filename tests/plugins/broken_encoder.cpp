// Recognises some weights, and aborts any program that loads it.
#include <sidelight/abi.h>

#include <cstdlib>

extern "C" __attribute__((visibility("default"))) const char labels[] =
    "<Sidelight> encoder aborting\0<Sidelight> recognises cls_token & *.novel_gate";

namespace {

[[gnu::constructor]] void abort_on_load() {
  std::abort();
}

}  // namespace
