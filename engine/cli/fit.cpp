#include "api/fit.hpp"
#include "cli/commands.hpp"

namespace sidelight {

void add_fit(CLI::App& app, Arguments& given) {
  CLI::App& command = add_command(app, "fit", "Fit a classifier on a frozen encoder, with no manifest",
                                  "fit diseased --side healthy --out runs/quick");
  auto& request = given.keep<FitRequest>();
  command
      .add_option("IMAGES", request.images.name,
                  "A folder with a folder for each class, a table, or images without labels")
      ->required();
  command.add_option("--side", request.side.name, "Images that show only the nuisance")
      ->type_name("DIR")
      ->check(refuse_empty);
  command
      .add_option("--weights", request.weights,
                  "A model on the Hugging Face hub, or a file or folder of weights")
      ->type_name("W")
      ->capture_default_str()
      ->check(refuse_empty);
  add_overrides(command, given);
  add_out(command, given, "RUN", "The run's folder");
  add_device_options(command, given);
  add_precision_option(command, given);
  command.callback([&] {
    request.overrides = given.manifest.overrides;
    const Run run = fit(given.context, request, given.out.path);
    say("{}", run.summary().text());
    say("\nWrote the run {} and its report {}", run.folder().string(), run.report_file().string());
    propose_use(run);
  });
}

}  // namespace sidelight
