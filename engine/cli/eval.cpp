#include "cli/commands.hpp"

namespace sidelight {
namespace {

void score_weights(const Arguments& given) {
  if (!given.manifest.file.empty()) {
    throw InputError("--with is for a run folder; put its tables into {} instead", given.run);
  }
  const fs::path& out = given.out.path;
  say("{}", evaluate_weights(given.context, {given.run, given.manifest.overrides}, out).text());
  if (out.empty()) {
    say("\nNothing was saved.");
    say_next(
        "keep the classifiers, the predictions and a report",
        with_overrides({"eval", given.run, "--out", run_folder_for(given.run)}, given.manifest.overrides));
  } else {
    say("\nWrote the run {} and its report {}", out.string(), Run(out).report_file().string());
    propose_use(Run(out));
  }
}

void score_folder(const Arguments& given) {
  if (!given.out.path.empty()) {
    throw InputError(
        "--out is for a manifest's pretrained weights; a run keeps its results in its own folder");
  }
  const Run run(given.run);
  say("{}", evaluate_run(given.context, run, given.manifest).text());
  if (run.is_finished()) {
    say("\nWrote the classifiers and predictions in {}, and the report {}", run.evaluations_folder().string(),
        run.report_file().string());
  }
  propose_use(run);
}

}  // namespace

void add_eval(CLI::App& app, Arguments& given) {
  CLI::App& command = add_command(app, "eval", "Score a run, also on new sets; or score pretrained weights",
                                  "eval runs/polyps --set data.new.path=clinic_b --set eval.b.score=new");
  command.add_option("RUN", given.run, "A run folder, or a manifest with encoder.weights")->required();
  command.add_option("--with", given.manifest.file, "Add the sets and evaluations of this file to the run")
      ->type_name("F.toml")
      ->check(refuse_empty);
  add_overrides(command, given);
  add_out(command, given, "RUN", "For a manifest: the folder to keep the results in",
          /*is_required=*/false);
  add_device_options(command, given);
  command.callback([&] { (is_manifest_file(given.run) ? score_weights : score_folder)(given); });
}

}  // namespace sidelight
