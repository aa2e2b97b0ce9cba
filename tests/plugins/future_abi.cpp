#include <sidelight/abi.h>

extern "C" __attribute__((visibility("default"))) const sl_plugin* sidelight_plugin() {
  static const sl_plugin plugin{sizeof(sl_plugin), SL_ABI_VERSION + 1, SL_METHOD,
                                "<Sidelight> method future"};
  return &plugin;
}
