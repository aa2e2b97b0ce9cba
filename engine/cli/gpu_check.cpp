#include "cli/commands.hpp"

namespace sidelight {

void add_gpu_check(CLI::App& app, Arguments& given) {
  auto& request = given.keep<BackendCheckRequest>();
  auto& device = given.keep<std::string>("cuda");
  CLI::App& command =
      add_command(app, "gpu-check", "Compare every op and method on a backend with the reference backend",
                  "gpu-check \"op small\"");
  command.add_option("FILTER", request.filter, "Only the checks whose names hold this text");
  command.add_option("--device", device, "The backend")
      ->check(CLI::IsMember({"cpu", "cuda", "reference"}))
      ->capture_default_str();
  add_threads_option(command, given);
  command.add_flag("--small", request.only_small, "Leave out the checks at real sizes");
  command.add_option("--set", request.overrides, "Change a key for the checks at real sizes")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  command.add_option("--json", given.out.path, "A file for the results, written as they come")
      ->type_name("FILE");
  const CLI::Range within_a_day(1, 24 * 3600);
  command.add_option("--check-seconds", request.check_seconds, "Stop a check after so long")
      ->check(within_a_day)
      ->capture_default_str();
  command.add_option("--total-seconds", request.total_seconds, "Start no check after so long")
      ->check(within_a_day);
  add_force(command, given);
  command.callback([&] {
    given.context.device = device;
    request.record = given.out;
    load_checks().check_backend(given.context, request);
    if (!given.out.path.empty()) {
      say("Wrote {}", given.out.path.string());
    }
    say_next("time it", {"bench", "--device", device});
  });
}

}  // namespace sidelight
