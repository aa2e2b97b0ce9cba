#include "emulated_program.hpp"

#include <catch2/catch_test_macros.hpp>

#include "launch.hpp"

namespace sidelight::testing {

EmulatedProgram::EmulatedProgram(const std::string& variant) : variant_(variant) {}

fs::path EmulatedProgram::executable() const {
  return fs::path(SIDELIGHT_BUILD) / "emulated" / variant_ / "bin/sidelight";
}

Outcome EmulatedProgram::run(const Words& arguments) const {
  // The sanitizer's library must be the first of its process.
  const ScopedVariable preload("LD_PRELOAD", variant_.starts_with("sanitized") ? SIDELIGHT_ASAN : "");
  return Process(executable(), arguments).wait();
}

std::string EmulatedProgram::on_gpu(Words arguments, int status) const {
  arguments.insert(arguments.end(), {"--device", "cuda"});
  const Outcome outcome = run(arguments);
  INFO(outcome.output);
  REQUIRE(outcome.status == status);
  return outcome.output;
}

Outcome EmulatedProgram::run_on_ranks(int ranks, int gpus, const Words& arguments) const {
  const ScopedVariable count("EMULATED_GPUS", std::to_string(gpus));
  return Process(mpirun(), on_ranks(ranks, arguments, executable())).wait();
}

std::string EmulatedProgram::on_gpus(int ranks, Words arguments) const {
  arguments.insert(arguments.end(), {"--device", "cuda"});
  const Outcome outcome = run_on_ranks(ranks, ranks, arguments);
  INFO(outcome.output);
  REQUIRE(outcome.status == 0);
  return outcome.output;
}

std::vector<double> losses_of(const fs::path& run) {
  std::vector<double> losses;
  for (const nlohmann::json& step : read_json_lines(run / "metrics.jsonl")) {
    losses.push_back(step.at("loss"));
  }
  return losses;
}

}  // namespace sidelight::testing
