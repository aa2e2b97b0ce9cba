#include <cstdlib>

#include "api/cluster.hpp"
#include "cli/commands.hpp"
#include "cli/signals.hpp"

namespace sidelight {

void add_train(CLI::App& app, Arguments& given) {
  auto& request = given.keep<TrainRequest>();
  auto& cluster = given.keep<ClusterOptions>();
  CLI::App& command = add_command(app, "train", "Train, then evaluate; the same command resumes",
                                  "train polyps.toml --out runs/polyps --set train.epochs=50");
  add_manifest_options(command, given);
  add_out(command, given, "RUN", "The run folder");
  command.add_option("--stop-at", request.stop_at, "Pause after this many steps; the schedule is unchanged")
      ->type_name("STEP")
      ->check(CLI::Range(int64_t{0}, INT64_MAX).description(""));
  command.add_flag("--debug", request.debug,
                   "Run op by op, and name the op and line that a non-finite value comes from");
  command
      .add_option("--dump", request.dump,
                  "Debug, and write this tensor and its gradient into RUN/dump; may be repeated")
      ->type_name("NAME")
      ->allow_extra_args(false);
  command.add_option("--rank-timeout", cluster.timeout_seconds, "How long ranks wait for one that hangs")
      ->type_name("SECONDS")
      ->check(CLI::Range(1, INT32_MAX).description(""))
      ->capture_default_str();
  add_device_options(command, given);
  command.callback([&] {
    survive_until_stop_signals_are_caught();
    cluster.has_chosen_threads = command.count("--threads") > 0;
    cluster.on_lost_rank = [log = given.context.log](const std::string& reason) {
      log(fmt::format("error: a rank is lost: {}. The same command resumes from the last checkpoint",
                      reason));
      std::_Exit(EXIT_FAILURE);
    };
    join_cluster(given.context, cluster);
    const Run run = train(given.context, given.manifest, given.out.path, request);
    if (rank_index(given.context) != 0) {
      return;
    }
    if (run.is_finished()) {
      say("{}", run.summary().text());
      say("\nWrote the encoder {} and the report {}", run.encoder_file().string(),
          run.report_file().string());
      propose_use(run);
    } else if (given.context.ranks == nullptr) {
      say_next("resume", with_overrides({"train", given.manifest.file, "--out", run.folder()},
                                        given.manifest.overrides));
    }
  });
}

}  // namespace sidelight
