#include "cli/commands.hpp"

namespace sidelight {

void add_bench(CLI::App& app, Arguments& given) {
  auto& request = given.keep<BenchRequest>();
  auto& file = given.keep<std::string>("runs/bench.json");
  auto& compared = given.keep<std::vector<fs::path>>();
  CLI::App& command = add_command(app, "bench", "Time training steps on made-up images, and each op in them",
                                  "bench polyps.toml --device cpu --out bench.json");
  command
      .add_option("MANIFEST", given.manifest.file, "A TOML manifest; without one, typical calls are timed")
      ->check(refuse_empty);
  add_overrides(command, given);
  command.add_option("--out", file, "The figures")->type_name("F.json")->capture_default_str();
  command
      .add_option("--steps", request.steps,
                  "Steps to time; 1 is quick, and measures no errors; 0 only counts a step's work")
      ->type_name("N")
      ->check(CLI::Range(0, 1000000).description(""))
      ->capture_default_str();
  command.add_flag("--only-steps", request.only_steps, "Time whole steps, and no ops");
  add_device_options(command, given);
  add_force(command, given);
  command.add_option("--compare", compared, "Time nothing, and show saved figures side by side")
      ->type_name("F.json")
      ->excludes("MANIFEST", "--out", "--set");
  command.callback([&] {
    if (!compared.empty()) {
      load_checks().compare_benchmarks(given.context, compared);
      return;
    }
    request.manifest = given.manifest;
    request.out = {file, given.out.is_forced};
    load_checks().bench(given.context, request);
    if (given.manifest.file.empty()) {
      say_next("see a whole run", {"demo", "--device", given.context.device});
    } else {
      propose_training(given.manifest);
    }
  });
}

}  // namespace sidelight
