#include "verify/commands/commands.hpp"
#include "verify/first_run.hpp"

extern "C" const sidelight::Checks* sidelight_checks() {
  using namespace sidelight;
  static const Checks checks{check_plan_once, bench,        compare_benchmarks,   check_backend,
                             check_plugin,    list_plugins, write_manifest_schema};
  return &checks;
}
