#include "api/checks.hpp"

#include "base/shared_library.hpp"

namespace sidelight {

const Checks& load_checks() {
  using EntryPoint = const Checks*();
  static const Checks* const checks = reinterpret_cast<EntryPoint*>(
      load_function(library_folder() / "verify" / "verify.so", "sidelight_checks"))();
  return *checks;
}

}  // namespace sidelight
