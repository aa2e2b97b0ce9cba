#include <fmt/format.h>

#include <set>

#include "base/shared_library.hpp"
#include "verify/call_check.hpp"
#include "verify/checks.hpp"
#include "verify/oracle.hpp"
#include "verify/step_runner.hpp"

namespace sidelight {
namespace {

/// How far bf16 moves a whole step depends on the network. So `rounded`, the reference's own step in bf16,
/// sets the bound: a backend that rounds in other places lands about as far off, in another direction.
Finding compare_roughly(const NamedTensors& before, const StepResult& got, const StepResult& want,
                        const StepResult& rounded) {
  const std::map<std::string, double> usual = overall_errors(before, rounded, want);
  Finding worst;
  for (const auto& [name, error] : overall_errors(before, got, want)) {
    worst.keep_worse({error, 3 * usual.at(name) + 4 * bf16_bound, name});
  }
  return worst;
}

}  // namespace

Finding compare_steps(const fs::path& manifest, DType precision, Backend& backend) {
  const Experiment experiment(load_manifest(manifest), WeightsUse::none);
  const SyntheticBatches batches(experiment);
  StepRunner reference(experiment, batches, {reference_backend(), DType::f32, 1});
  StepRunner checked(experiment, batches, {backend, DType::f32, 1, precision});
  std::optional<StepRunner> rounded;
  if (precision == DType::bf16) {
    rounded.emplace(experiment, batches, Compute{reference_backend(), DType::f32, 1, precision});
  }

  Finding worst;
  NamedTensors before = reference.states();
  for (int64_t step = 0; step < checked_steps; ++step) {
    StepResult want;
    Finding finding = allow_for_kinks([&](int64_t draw) {
      want = reference.run(before, step, draw);
      const StepResult got = checked.run(before, step, draw);
      return rounded ? compare_roughly(before, got, want, rounded->run(before, step, draw))
                     : compare_closely(before, got, want);
    });
    finding.place += fmt::format(" in step {}", step + 1);
    worst.keep_worse(finding);
    before = want.states;
  }
  if (precision == DType::bf16) {
    worst.keep_worse(check_bf16_launches(checked.prepare(before, 0, 0)));
  }
  return worst;
}

std::vector<fs::path> manifests_to_check(const fs::path& inner_folder) {
  const fs::path folder = library_folder() / inner_folder;
  std::set<fs::path> manifests;
  std::error_code is_absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, is_absent)) {
    if (entry.path().extension() == ".toml") {
      manifests.insert(entry.path());
    }
  }
  if (manifests.empty()) {
    throw Error("{} holds no manifests to check; build or unpack the program again", folder.string());
  }
  return {manifests.begin(), manifests.end()};
}

std::vector<Check> step_checks() {
  std::vector<Check> checks;
  for (const fs::path& manifest : manifests_to_check("checks")) {
    for (const DType precision : {DType::f32, DType::bf16}) {
      checks.push_back({fmt::format("step {}, {}", manifest.stem().string(), name_of(precision)), precision,
                        std::bind_front(compare_steps, manifest, precision)});
    }
  }
  return checks;
}

}  // namespace sidelight
