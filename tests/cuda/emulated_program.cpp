#include "emulated_program.hpp"

#include <catch2/catch_test_macros.hpp>

namespace sidelight::testing {

EmulatedProgram::EmulatedProgram(const std::string& variant) : variant_(variant) {}

Outcome EmulatedProgram::run(const Words& arguments) const {
  // The sanitizer's library must be the first of its process.
  const ScopedVariable preload("LD_PRELOAD", variant_.starts_with("sanitized") ? SIDELIGHT_ASAN : "");
  return Process(fs::path(SIDELIGHT_BUILD) / "emulated" / variant_ / "bin/sidelight", arguments).wait();
}

std::string EmulatedProgram::on_gpu(Words arguments, int status) const {
  arguments.insert(arguments.end(), {"--device", "cuda"});
  const Outcome outcome = run(arguments);
  INFO(outcome.output);
  REQUIRE(outcome.status == status);
  return outcome.output;
}

}  // namespace sidelight::testing
