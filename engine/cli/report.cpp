#include "cli/commands.hpp"

namespace sidelight {

void add_report(CLI::App& app, Arguments& given) {
  auto& folders = given.keep<std::vector<std::string>>();
  CLI::App& command =
      add_command(app, "report", "Write one HTML page about a run, or a comparison of several",
                  "report runs/side runs/baseline --out comparison.html");
  command.add_option("RUN", folders, "Run folders")->required();
  add_out(command, given, "F.html", "The page (default: RUN/report.html, or comparison.html)",
          /*is_required=*/false);
  add_device_options(command, given);
  add_force(command, given);
  command.callback([&] {
    const std::vector<Run> runs(folders.begin(), folders.end());
    if (given.out.path.empty()) {
      given.out.path = runs.size() == 1 ? runs[0].report_file() : "comparison.html";
    }
    const Summary summary = report(given.context, runs, given.out);
    if (!summary.verdicts.empty()) {
      say("{}\n", summary.text());
    }
    say("Wrote the report {}", given.out.path.string());
    if (const Run run(summary.chosen); run.is_finished()) {
      propose_use(run);
    } else {
      say_next("resume the run, unless it is still training",
               {"train", run.manifest_file(), "--out", run.folder()});
    }
  });
}

}  // namespace sidelight
