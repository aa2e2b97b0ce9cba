#include "cli/commands.hpp"

namespace sidelight {

void add_demo(CLI::App& app, Arguments& given) {
  auto& folder = given.keep<std::string>("runs/demo");
  CLI::App& command = add_command(app, "demo", "Train with and without side information on generated images",
                                  "demo --out runs/demo");
  command.add_option("--out", folder, "Where the images, manifests and runs go")
      ->type_name("DIR")
      ->check(refuse_empty)
      ->capture_default_str();
  add_device_options(command, given);
  command.callback([&] {
    if (const std::optional<Run> run = demo(given.context, folder)) {
      say_next("predict the test images with the side run",
               {"predict", run->folder(), "test", "--out", run->folder() / "predictions.csv"});
    }
  });
}

}  // namespace sidelight
