// Built three times. NAME says how each is broken.
#include <sidelight/plugin.hpp>

extern "C" int defined_elsewhere();

namespace {

#ifdef CRASHES_ON_LOAD
[[gnu::constructor]] void crash() {
  std::abort();
}
#endif

struct BrokenMethod : sl::Method {
  explicit BrokenMethod(sl::Setup& /*setup*/) { defined_elsewhere(); }
  void step(sl::Step& /*step*/) override {}
};

}  // namespace

SIDELIGHT_METHOD(NAME, BrokenMethod)
